"""Values that follow from a fit, with their errors."""
