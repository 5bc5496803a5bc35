"""A system's curves and derivatives as the engine draws them, with no fit."""

import numpy as np

from symfit import Model
from symfit.data.rows.chunk import Chunk
from symfit.engine import tasks
from symfit.noise import EQUAL
from symfit.solve.options import make_problem
from symfit.solve.states import with_flow

KINETICS = "dA/dt = -k1*A; dB/dt = k1*A - k2*B; A(0) = A0; B(0) = 0"
SOLVED_KINETICS = "A = A0*exp(-k1*t); B = A0*k1/(k2 - k1)*(exp(-k1*t) - exp(-k2*t))"
ORAL = "dG/dt = -ka*G; dC/dt = ka*G - ke*C; G(0) = dose; C(0) = 0; conc = C/V"
SOLVED_ORAL = "conc = dose*ka/(V*(ka - ke))*(exp(-ke*t) - exp(-ka*t))"


def integrated(text, values, times, state=0):
    """One state at these times, and the size of its derivative for each parameter by name."""
    equation = Model(text).equation
    problem = with_flow(make_problem(equation, EQUAL), shown=state)
    times = np.asarray(times, dtype=float)
    chunk = Chunk((times, *[np.zeros(len(times))] * (len(equation.columns) - 1)), times)
    point, slopes = np.array([values[name] for name in equation.parameters], dtype=float), {}
    for j, name in enumerate(equation.parameters):
        root = np.diag(np.arange(len(point)) == j).astype(float)
        curve, slopes[name] = problem.engine.draw(
            problem.posed, chunk, point, tasks.VALUES_AND_ERRORS, root
        )
    return curve, slopes


def kinetics(noise=1.0, seed=0):
    rng, t = np.random.default_rng(seed), np.geomspace(0.3, 60, 24)
    a, b = 100 * np.exp(-0.3 * t), 100 * 0.3 / 0.25 * (np.exp(-0.05 * t) - np.exp(-0.3 * t))
    return {"t": t, "A": rng.normal(a, noise), "B": rng.normal(b, 2 * noise)}


def subjects(count, noise=0.15, volumes=0.2):
    rng, t = np.random.default_rng(1), np.array([0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24])
    ka, ke, dose = [[[1.5]], [[0.08]], [[4.0]]] * rng.lognormal(0, 0.2, (3, count, 1))
    volume = 0.5 * rng.lognormal(0, volumes, (count, 1))
    conc = dose * ka / (volume * (ka - ke)) * (np.exp(-ke * t) - np.exp(-ka * t))
    columns = {"id": np.arange(count)[:, None], "dose": dose, "t": t}
    columns["conc"] = rng.normal(conc, noise)
    return {name: np.broadcast_to(each, conc.shape).ravel() for name, each in columns.items()}


def assert_same_fit(found, expected, share=1e-4):
    """Within a share of each standard error."""
    assert (found.status, found.dof) == (expected.status, expected.dof)
    for name, error in expected.stderr.items():
        if error == error:
            assert abs(found.params[name] - expected.params[name]) < share * error, name
            assert abs(found.stderr[name] - error) < share * error, name
        else:
            assert np.isclose(found.params[name], expected.params[name], rtol=1e-6), name
