"""All that uses Matplotlib. Its import fails on a backend that it lacks, though none is needed."""

import contextlib
import os
import sys

if "matplotlib" not in sys.modules and (_backend := os.environ.pop("MPLBACKEND", None)) is not None:
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = _backend
    with contextlib.suppress(ValueError):  # as the import would have, for the user's own pyplot
        matplotlib.rcParams["backend"] = _backend
