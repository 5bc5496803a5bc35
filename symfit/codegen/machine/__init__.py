"""Compile generated source in other processes, cache the machine code, and load it."""
