"""Downloads, the pip index, and the controller's cache of unpacked archives."""
