"""Runs on the host: standard library only, Python 3.6 or newer, and knows nothing of CUDA."""
