"""Real connections, stepped through every order of their statements and commits."""
