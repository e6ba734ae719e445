"""Inventories, playbooks and variables, read into values that remember their file and line."""
