"""Whether a fit that the search found holds: in exact arithmetic, on all rows, past outliers."""
