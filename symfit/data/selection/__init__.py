"""Bind a formula's names to columns, and select the rows to fit."""
