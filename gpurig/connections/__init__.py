"""Ways to reach a host. Each is only a byte pipe to a started program."""
