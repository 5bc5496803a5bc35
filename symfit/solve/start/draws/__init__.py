"""Draw start values at random, from the structure of a model and the scales of its data."""
