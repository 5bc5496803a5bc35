"""Text files: their encoding, their tables, and their cells in bulk."""
