"""The Python interface: what `symfit.fit` and its kin take and return."""
