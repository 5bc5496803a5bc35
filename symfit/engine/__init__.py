"""The compiled part of a fit that no formula changes: fold rows into a summary, and iterate.

Python reads only `layout`. The other modules are Numba source, imported when the cache has no
machine code for them. They work on raw pointers and allocate nothing.
"""
