"""Measurements of speed and memory. They use the tests' SSH hosts, so they need root."""
