"""What goes before a query that only reads."""

# With row_security off, a read that a policy would filter fails, and so cannot come out short.
READING = """
    set local transaction_read_only = on;
    set local search_path = deletion_cutover, public;
    set local row_security = off;
    set local jit = off;
"""
