"""Fit all groups together, with some parameters in common."""
