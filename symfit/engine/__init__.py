"""The part of a fit that no formula changes.

The folders hold Numba source: the solver (`core`), the integrator (`states`), and what shares their
work between threads and reports it (`compiled`). The files here are Python's side: `calls.Engine`
sets the records of `tasks`, and `outcome.Outcome` reads the answers.
"""
