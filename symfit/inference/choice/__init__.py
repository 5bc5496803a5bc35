"""Choose among formulas for the same rows."""
