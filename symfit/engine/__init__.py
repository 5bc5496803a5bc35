"""The compiled part of a fit that no formula changes.

Python uses `calls.Engine`, and reads `outcome.Outcome` and the records of `core.state`. The rest
is Numba source, imported only where it is compiled. It allocates nothing.
"""
