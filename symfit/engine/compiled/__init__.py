"""The Numba source that joins the solver to Python: only the compiler's process imports it.

`team.work` is the one entry point. Like the solver, it allocates nothing.
"""
