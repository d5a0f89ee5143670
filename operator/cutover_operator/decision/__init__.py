"""Facts in, a decision out, and no I/O. `stages.py` is the state machine."""
