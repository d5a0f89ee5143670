"""What workers and people do once the schema is in place. It changes rows only."""
