"""The memory that Python and compiled code share."""

import ctypes
from typing import Any, TypeAlias

# Rows in a block. An odd number of cache lines, so that a block's lines spread over the cache.
BLOCK = 264
# Rows are padded to a multiple of this, so that no loop needs a scalar tail.
PADDING = 8

# What a call to the engine does.
SOLVE, SUMMARISE, MERGE, EVALUATE = range(4)

# How much SOLVE writes: the figures; a root of the covariance and more; or that, with the robust
# weights still applied, as a part of a larger problem.
BRIEF, DETAILED, PARTIAL = range(3)
# What EVALUATE writes after the curve's values.
ONLY_VALUE, WITH_RESPONSE, WITH_ERROR = range(3)

# Why the engine calls back.
NEED_SUMMARY, TOOK_STEP = range(2)

# How a solve ended. STALLED: no step lowers the error, though the gradient is not zero.
CONVERGED, STEP_LIMIT, STALLED, NOT_FINITE, UNCLEAN_DATA = range(5)

# A parameter's state. DEPENDENT: the data cannot separate it from others.
FREE, FIXED, AT_LOWER, AT_UPPER, DEPENDENT = range(5)

UNWEIGHTED, BY_SIGMA, BY_WEIGHT = range(3)

SQUARES, SOFT_L1, HUBER, CAUCHY = range(4)

# A request holds all that a pass over rows depends on: these settings, the point, the factors.
(
    PRECISE,  # sum in twice the working precision
    SURVEY,  # the first pass, which also totals the response
    LOSS,  # which robust loss to tally
    REWEIGH,  # unless 0: apply the robust weights, and stretch the residuals by this factor
    SCALE,  # the residual at which the robust loss bends
    NOISE,  # the current robust estimate of the residuals' standard deviation
    LEVEL,  # a typical response, subtracted before totalling
    SETTINGS,
) = range(8)

# A summary is these sums over rows, then the Gram matrix of [derivatives, residual].
(
    ROWS,
    UNCLEAN,  # NaN if an input is missing or infinite, or a weight is not positive
    WEIGHT,
    RESPONSE,
    RESPONSE_SQUARED,
    LAGGED,  # each residual times the one before
    ROBUST_LOSS,
    ROBUST_WEIGHT,
    INFLUENCE_SQUARED,
    INFLUENCE_SLOPE,
    SATURATION,  # the bounded sum that defines NOISE
    SATURATION_SLOPE,
    TALLIES,
) = range(13)

# An outcome is the tallies, these figures, then parameters, their errors and their states.
(
    STATUS,
    STEPS,
    SSE,
    SST,
    OBJECTIVE,  # what was minimised: the SSE, or the robust loss
    DOF,
    VARIANCE,  # of a row of weight 1
    INFLATION,  # the largest variance inflation factor
    ROBUST_SCALE,
    FIGURES,
) = range(TALLIES, TALLIES + 10)

FIELDS = {
    # The model.
    "fill": "address",  # the generated kernel
    "variables": "integer",
    "parameters": "integer",
    "terms": "integer",  # lines that the kernel writes: derivatives, or centred monomials
    "is_linear": "integers",  # by parameter
    "product_count": "integer",
    "products": "integers",  # the pairs of lines whose products are summed
    # A model that is linear in its parameters; see `formula.basis`.
    "features": "integer",
    "origins": "doubles",
    "centring": "integers",
    "recipes": "integers",
    "twins": "integers",
    "entry_count": "integer",
    "entries": "integers",
    "entry_values": "pairs",
    # The data.
    "columns": "integers",  # address, stride, and 1 if all curves share it; weights come first
    "upcoming": "integers",  # the address of each column's next block
    "weighting": "integer",
    "spans": "integers",  # each curve's or chunk's first and last row
    "span_stride": "integer",
    "origin": "integer",  # the current curve's first row
    "rows": "integer",
    # The work to share out.
    "operation": "integer",
    "items": "integer",
    "claim": "integer",  # items that a thread takes at a time
    "control": "integers",  # the next item, and a flag that stops all threads
    "output": "doubles",
    "output_stride": "integer",
    "detailed": "integer",
    "callback": "address",
    "remote": "integer",  # summaries come from the callback; `columns` are only a sample
    "tracing": "integer",
    # The problem.
    "starts": "doubles",
    "start_stride": "integer",
    "fixed": "integers",
    "lower": "doubles",
    "upper": "doubles",
    "loss": "integer",
    "scale": "double",  # of a robust loss, or 0 to take it from the residuals
    "tuning": "double",  # that scale in standard deviations
    "tolerance": "double",  # in standard errors
    "damping": "double",
    "max_steps": "integer",
    "precise": "integer",
    # Working memory.
    "block": "doubles",
    "request": "doubles",
    "point": "doubles",  # the kernel's first argument: parameters, or centres and scales
    "factors": "doubles",  # a scale for each derivative, or the centred coefficients
    "summary": "pairs",
    "best": "pairs",
    "survey": "doubles",
    "current": "doubles",
    "base": "doubles",
    "trial": "doubles",
    "target": "doubles",
    "state": "integers",
    "dependent": "integers",
    "units": "doubles",
    "curvature": "doubles",
    "norms": "doubles",
    "has_low": "integers",
    "diagonal": "doubles",
    "work": "pairs",
    "directions": "pairs",
    "expansion": "pairs",
    "basis": "pairs",
    "scratch": "pairs",
    "steps": "integer",
    "objective": "double",
    "inflation": "double",
    "stiffness": "double",
}
_SCALARS: dict[str, Any] = {"integer": ctypes.c_int64, "double": ctypes.c_double}


class Job(ctypes.Structure):
    """Everything that one thread's call to the engine reads and writes."""

    _fields_ = [(name, _SCALARS.get(kind, ctypes.c_void_p)) for name, kind in FIELDS.items()]


# Compiled code's pointers and vectors have no Python type.
Doubles: TypeAlias = Any
Pairs: TypeAlias = Any
Lanes: TypeAlias = Any
Number: TypeAlias = Any  # a double, a pair or lanes, or a pointer to either precision
