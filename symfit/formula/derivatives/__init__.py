"""Differentiate a formula: in symbols with SymPy, and in numbers on the tree."""
