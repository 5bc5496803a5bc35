"""The command: a thin layer on the Python interface."""
