"""The pure core: facts in, the next status and actions out. Nothing here does I/O."""
