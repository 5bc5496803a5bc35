"""Find the table among the lines of a file."""
