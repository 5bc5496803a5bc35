"""Timings and accuracy beside the peers. Run from the repository: `python -m benchmarks`."""
