"""Reads the facts that matter out of Kubernetes objects. Nothing here does I/O."""
