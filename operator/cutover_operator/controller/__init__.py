"""The controller: observe, decide, act. All of the operator's I/O is here."""
