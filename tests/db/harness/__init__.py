"""What the database tests stand on: a site, its processes, and the logins that they use."""
