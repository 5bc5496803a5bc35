"""The fitted formula in other languages: Python, C, Excel and LaTeX."""
