"""A fit as a Python module."""

from __future__ import annotations

import math
from dataclasses import replace

from symfit.codegen.source.module import Settings, assemble
from symfit.inference.centred import is_centred
from symfit.inference.fitted import Fitted


def python_source(fit: Fitted) -> str:
    problem, params, noise, shared = fit.problem, fit.params, fit.noise, fit.estimate.shared
    if shared and noise.loss:  # one group's rows cannot give what all groups decided together
        noise = replace(noise, bend=float(fit.outcome.robust_scale))
    limits = zip(params, zip(problem.lower.tolist(), problem.upper.tolist()))
    settings = Settings(
        fitted=params,
        centred=fit.outcome.centred.tolist() if is_centred(fit) else None,
        fixed={name: params[name] for name in (*fit.fixed, *shared)},
        bounds={name: ends for name, ends in limits if ends != (-math.inf, math.inf)},
        origins=fit.origins,
        time_units=fit.time_units,
        noise=noise,
        levels=problem.levels,
    )
    return assemble(problem.kernel.blueprint, settings)
