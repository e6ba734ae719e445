"""What modules are made of: a view of the host, typed changes, scopes and parameters. Nothing here does I/O."""
