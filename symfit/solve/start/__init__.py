"""Find start values: draw them from the formula and the data, and iterate the best."""
