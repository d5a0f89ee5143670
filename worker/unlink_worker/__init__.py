"""The deletion loop, and all that touches the volume."""
