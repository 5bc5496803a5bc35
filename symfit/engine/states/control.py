"""The error that a step may make, in a form that no change of units alters.

Each state and each sensitivity is held to a share of its own size. That alone would be too strict
for one that is nearly zero, so its size counts as no less than:

- a small share of its peak so far;
- a share of what the others pass on to it within the step, whose errors it inherits anyway;
- for a sensitivity, a share of the state over the parameter (Serban and Hindmarsh, 2005);
- for one that starts from zero, what a longer step has shown that it will soon reach. A high
  power of time has the same relative error however short the first step is.
"""

from __future__ import annotations

from symfit.engine.core.jit import compiled
from symfit.engine.core.state import FINER
from symfit.engine.states.lanes import all_lanes, as_lanes, larger, magnitudes
from symfit.engine.states.path import LANES, Path
from symfit.engine.states.system import pace

_INHERITED_SHARE, _SENSITIVITY_SHARE = 0.01, 0.01
_NO_SIZE = 1e-280  # keeps a weight finite
# A step that was too long still shows sizes well, up to so many of the system's time constants.
_TELLING_LENGTH = 2.0
# What has grown by this factor within a step has as good as started from zero.
_NEWBORN_GROWTH = 1e9


@compiled
def set_scales(path: Path) -> None:
    """For new parameters."""
    for lane in range(path.vectors * LANES):
        value = abs(path.p[lane - 1]) if 0 < lane <= path.parameters else 0.0
        path.per_value[lane] = _SENSITIVITY_SHARE / value if value > _NO_SIZE else 0.0
        path.no_value[lane] = 1.0 if lane else 0.0
        path.tolerances[lane] = path.tolerance * path.slack[lane] * (FINER if path.is_fine else 1.0)


@compiled
def weigh_errors(path: Path, length: float) -> None:
    """Set the weights to the inverse of the error allowed in a step from `now` to `then`."""
    vectors, jacobian, links, first_links = (
        path.vectors,
        path.jacobian,
        path.links,
        path.first_links,
    )
    now, then, weights = as_lanes(path.now), as_lanes(path.then), as_lanes(path.weights)
    peaks, forecast = as_lanes(path.peaks), as_lanes(path.forecast)
    per_value, tolerances = as_lanes(path.per_value), as_lanes(path.tolerances)
    for state in range(path.states):
        first, last = first_links[path.states + state], first_links[path.states + state + 1]
        own_rate, place = 0.0, state * vectors * LANES
        for link in range(first, last):
            own_rate = abs(jacobian[link]) if links[link] == state else own_rate
        share = _INHERITED_SHARE * length / (1.0 + length * own_rate)
        value, depth = max(abs(path.now[place]), path.forecast[place]), path.depths[state]
        for v in range(vectors):
            i, inflow = state * vectors + v, all_lanes(0.0)
            for link in range(first, last):
                inflow += magnitudes(jacobian[link] * now[links[link] * vectors + v])
            size = larger(magnitudes(now[i]), magnitudes(then[i])) + forecast[i] + _NO_SIZE
            size += depth * peaks[i] + share * inflow + value * per_value[v]
            weights[i] = 1.0 / (tolerances[v] * size)


@compiled
def note_forecast(path: Path, length: float) -> None:
    """Learn from a step that failed, if it was not so long as to be unstable."""
    if length * pace(path) <= _TELLING_LENGTH:
        now, then, forecast = path.now, path.then, path.forecast
        for i in range(path.size * LANES):
            if abs(then[i]) > max(_NEWBORN_GROWTH * abs(now[i]), forecast[i]):
                forecast[i] = abs(then[i])
                path.forecast_end = max(path.forecast_end, path.end + length)


@compiled
def note_sizes(path: Path) -> None:
    """At the start of a step."""
    now, peaks, forecast = as_lanes(path.now), as_lanes(path.peaks), as_lanes(path.forecast)
    is_past = path.end >= path.forecast_end
    for i in range(path.size):
        peaks[i] = larger(peaks[i], magnitudes(now[i]))
        if is_past:
            forecast[i] = 0.0
