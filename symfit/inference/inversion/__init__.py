"""Read a curve backwards."""
