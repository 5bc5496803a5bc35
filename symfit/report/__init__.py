"""Show a fit: as text, as a record, as a picture, as a table, and as a module."""
