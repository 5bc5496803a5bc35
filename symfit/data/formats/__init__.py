"""Each kind of file or frame, opened as a `Table`."""
