"""The solver. Each emitted module holds the text of these files, so it runs what symfit runs.

They therefore import only NumPy, Numba, the standard library and each other, and no name stands
in two of them. `linked` and `steps` in `engine.compiled` give them what a module defines itself.
"""
