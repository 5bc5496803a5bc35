"""A fit with shared parameters as one large least-squares problem, for SciPy."""

import numpy as np
from scipy.optimize import least_squares

TIGHT = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15, "jac": "cs"}


def one_large_problem(model, frame, shared, start, scale=1.0, bounds=None, **loss):
    """The solution, and for each parameter where each group's value is in it."""
    groups, places, first = frame.g.nunique(), {}, 0
    for name in start:
        places[name] = first + np.arange(groups) * (name not in shared)
        first = places[name][-1] + 1
    guess, limits = np.empty(first), np.tile([[-np.inf], [np.inf]], first)
    for name, place in places.items():
        guess[place] = start[name]
        limits[:, place] = np.c_[list((bounds or {}).get(name, (-np.inf, np.inf)))]
    columns = {"exp": np.exp, "log": np.log} | {name: frame[name].to_numpy() for name in frame}

    def misses(values):
        own = {name: values[place[columns["g"]]] for name, place in places.items()}
        return (eval(model, columns | own) - columns["y"]) * scale

    return least_squares(misses, guess, bounds=limits, **TIGHT, **loss), places
