class Failure(Exception):
    """Ends the command with this message and exit status 1."""
