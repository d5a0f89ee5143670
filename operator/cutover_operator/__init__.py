"""The DeletionCutover controller and its kubectl plugin."""
