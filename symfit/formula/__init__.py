"""From the text of a formula to its tree, and on to SymPy's derivatives."""
