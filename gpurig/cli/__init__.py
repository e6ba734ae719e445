"""Invoke tasks: flags in, report out, no decisions."""
