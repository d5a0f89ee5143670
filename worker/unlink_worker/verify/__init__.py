"""`unlink-worker verify`: the database against the volume. Nothing here writes to either."""
