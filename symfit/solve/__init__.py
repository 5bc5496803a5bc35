"""Drive the engine: find a start, iterate to a minimum, and judge the result."""
