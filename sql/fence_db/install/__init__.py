"""What changes the schema or its grants: prepare, gate, upgrade, repair, and their rehearsal."""
