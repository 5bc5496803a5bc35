"""What users may type: statements, expressions, functions and shapes, read into a tree."""
