"""Integrates differential equations with their sensitivities, for the generated pass to read.

A module with states holds the text of these files, so the rules of `engine.core` apply here too.
"""
