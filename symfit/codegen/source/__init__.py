"""Write a model's derivatives as Python, and as an explanation."""
