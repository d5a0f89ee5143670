"""Real workers under random faults, judged by an oracle that shares no code with them."""
