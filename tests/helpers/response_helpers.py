"""A reaction with two responses, an impedance, and their fits by SciPy."""

import numpy as np
import pandas as pd
from scipy import optimize

REACTION = "A = A0*exp(-k*t); B = gain*(A0 - A)"
ARC = "R0 + R1/(1 + 2j*pi*f*tau)"


def reaction(t, A0, k, gain):
    A = A0 * np.exp(-k * t)
    return {"A": A, "B": gain * (A0 - A)}


def arc(f, R0, R1, tau):
    return R0 + R1 / (1 + 2j * np.pi * f * tau)


def reaction_table(rows=25, seed=1, A0=5.0):
    rng, t = np.random.default_rng(seed), np.linspace(0, 10, rows)
    A, B = reaction(t, A0, 0.4, 300).values()
    frame = pd.DataFrame({"t": t, "A": rng.normal(A, 0.1), "B": rng.normal(B, 60)})
    frame.loc[3, "A"] = frame.loc[[7, 8], "B"] = np.nan
    return frame


def arc_table(rows=40, seed=1):
    rng, f = np.random.default_rng(seed), np.geomspace(0.1, 1e5, rows)
    Z = arc(f, 10, 100, 1e-3)
    return pd.DataFrame({"f": f, "re": rng.normal(Z.real, 2), "im": rng.normal(Z.imag, 2)})


def misses(frame, curves):
    return [(frame[name] - curve).dropna().to_numpy() for name, curve in curves.items()]


def criterion(frame, curves):
    """Minus twice the log-likelihood, less a constant."""
    return sum(len(r) * np.log(np.mean(r**2)) for r in misses(frame, curves))


def minimum(function, start):
    """With no derivatives, in units of the start."""
    settings = {"xatol": 1e-10, "fatol": 1e-12, "maxfev": 5000}
    found = optimize.minimize(
        lambda u: function(u * start), np.ones(len(start)), method="Nelder-Mead", options=settings
    )
    return found.x * start, found.fun
