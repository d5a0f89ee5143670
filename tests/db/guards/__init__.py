"""Takes each guard out of a copy of the product, to show that a test needs it."""
