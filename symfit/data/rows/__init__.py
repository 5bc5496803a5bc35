"""The bound columns of a table as chunks of float64: in memory, streamed, grouped or on Dask."""
