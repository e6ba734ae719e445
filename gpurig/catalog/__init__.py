"""Tables of what exists and what fits together."""
