"""What only reads: the schema's state, the inventory and the metrics."""
