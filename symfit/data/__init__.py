"""Files, frames and arrays, read as chunks of float64."""
