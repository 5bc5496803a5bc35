"""What the solver knows: of the rows, of the goal, and of its own progress."""

from __future__ import annotations

from symfit.engine.core.record import Floats, Integers, Pairs, Record, inner, record, room

# Rows in a line of a block. An odd number of cache lines, so that lines spread over the cache.
BLOCK = 264
# Rows in a block whose sums stay in registers, and which therefore needs no lines.
LONG_BLOCK = 4 * BLOCK
# A block is padded to a multiple of the widest vector, so that no loop needs a scalar tail.
PADDING = 8

# How a solve ended. STALLED: no step lowers the error, though the gradient is not zero.
CONVERGED, STEP_LIMIT, STALLED, NOT_FINITE, UNCLEAN_DATA, RUNNING = range(6)
# A parameter's state. DEPENDENT: the data cannot separate it from others.
FREE, FIXED, AT_LOWER, AT_UPPER, DEPENDENT = range(5)
# What became of a column in the sweep.
SWEPT, SKIPPED, UNSEEN = range(3)
# What the last column of a table holds.
UNWEIGHTED, BY_SIGMA, BY_WEIGHT = range(3)
SQUARES, SOFT_L1, HUBER, CAUCHY = range(4)
LOSS_CODES = {"soft_l1": SOFT_L1, "huber": HUBER, "cauchy": CAUCHY}
# How carefully a pass sums: in registers; from lines, which can be rescaled; or to 30 digits.
FOLDED, BY_LINES, IN_PAIRS = range(3)
# What a pass sums for each part. SUM and SUM_SQUARED are of the response, less the part's centre.
ROWS, WEIGHT, SUM, SUM_SQUARED, SQUARES_LEFT, SATURATION, SATURATION_SLOPE = range(7)
DEVIANCE, PART_SUMS = 7, 8
# When a feature of a linear model is measured from the middle of the data.
NEVER, IF_FAR, ALWAYS = range(3)

EPSILON = 2.0**-52
# Where the sums are in pairs, differential equations are integrated to this share of their usual
# tolerance.
FINER = 1e-3
# A column depends on the others if they leave less than this share of its squared length: a few
# hundred roundings of a double, and in pairs what the rounding of the derivatives themselves hides.
DEPENDENCE, PRECISE_DEPENDENCE = 1e-13, 1e-23
# An error below this share of the response's variation is only the rounding of the data.
EXACT = 1e-20
# A fit that leaves less than this share of the response's variation has found something.
MUCH_LEFT = 0.25
# Tolerances, in standard errors. Few rows can afford every digit; more get six beyond the noise.
FINE, COARSE = 1e-10, 2e-7
FEW_ROWS = 2048
# Marquardt's first damping, where nothing is known of the start.
FIRST_DAMPING = 1e-3
# The variance of a row at the edge of a likelihood's domain, in the end; and from which on the wall
# there is soft. Against 1, the first still leaves a Gram matrix in doubles seven digits.
FIRM, SOFT = 1e-9, 1e-6


@record
class Table(Record):
    """Where the rows are: each variable, the response, and last any weights."""

    rows: int
    weighting: int
    addresses: Integers = room("int", "columns")
    strides: Integers = room("int", "columns")
    is_common: Integers = room("int", "columns")  # one short column serves every curve


@record
class Block(Record):
    """Some rows, few enough to stay in the processor's cache, and room to work on them."""

    variables: int
    parts: int  # responses, or halves of complex ones; 0 where there is only the one
    part_column: int  # the variable that numbers them
    terms: int  # lines before the residual's: derivatives, or centred monomials
    shifts: int
    is_centred: bool
    is_transformed: bool
    has_deviance: bool
    knee: float  # how far inside a likelihood's domain its wall stands
    give: float
    can_fold: bool  # few enough sums for `fold_rows`
    is_loaded: bool  # it holds a whole curve, which the next pass need not load again
    unfetched: int  # pieces of the next rows that have not been asked for
    care: int  # of the pass, which an integrator takes too
    work: float  # as in the `Tallies`, for these rows
    code: int  # where symfit's runtime keeps the generated functions
    product_count: int
    products: Integers = room("int", "products")  # each sum's place in the Gram matrix
    # Each variable; the response and the rows' scale, as fitted; those two as the table has them.
    # The last of the copies is the scale times its part's factor.
    data: Floats = room("pointer", "data")
    copies: Floats = room("aligned", "data", "long_block")
    ahead: Floats = room("pointer", "columns")  # what each column fetches of the next block
    # Each term and the residual; the low halves of those; a spare line; the robust weights.
    # Under a likelihood, a long line follows for the rows' deviances and one for their scales.
    # Then any shifts of the variables to the curve.
    # A long block leaves only its residuals here.
    lines: Floats = room("aligned", "lines", "block")
    sums: Floats = room("float", "sums")
    norms: Floats = room("float", "lines")
    path: Floats = room("float", "path")  # the integrator's record, where there are states


@record
class Request(Record):
    """All that a pass depends on, besides the rows."""

    care: int
    is_survey: bool  # the first pass, which also checks and totals the data
    wants_lagged: bool  # large data show their pattern in a sample, and linear models need none
    level: float  # a typical response, subtracted before totalling
    loss: int  # which robust loss to tally
    bend: float  # the residual at which that loss bends
    noise: float  # a robust estimate of the residuals' standard deviation
    fence: float  # unless 0: bring each response this near to the level, in units of its noise
    drops_far_rows: bool  # they get no weight at all
    stretch: float  # unless 0: apply the robust weights, and stretch the residuals so much
    give: float  # of the wall round a likelihood's domain; 0 for a firm one
    # The parameters; or the centres, the scales and the centred coefficients as pairs.
    point: Floats = room("float", "point")
    units: Floats = room("float", "parameters")  # in which each derivative is measured
    factors: Floats = room("float", "parts")  # that bring each part's noise to one level
    centres: Floats = room("float", "parts")  # a typical response of each


@record
class Survey(Record):
    """What the first pass finds of the data."""

    rows: float
    unclean: float  # blocks with a gap, an infinity or a weight that is not positive
    weight: float
    response: float  # less the level
    response_squared: float
    extent: Integers = room("int", "variables", "ends")  # as `ordered` bits


@record
class Tallies(Record):
    """Sums over the residuals."""

    lagged: float  # each times the one before
    deviance: float
    outside: float  # rows whose fitted value is past the wall
    robust_rows: float  # all of them, also where the survey counts those that groups leave over
    robust_loss: float
    robust_weight: float
    influence_squared: float
    influence_slope: float
    influence_slope_squared: float
    saturation: float  # the bounded sum that defines the robust noise
    saturation_slope: float
    # What a robust fit is judged by, since one outlier can fill the survey and the squares.
    calm_squares: float  # of the residuals, each cut to a few times the noise
    curve: float  # the fitted values less the level
    curve_squared: float
    fenced: float  # rows
    runs: float  # of three outliers in a row, on one side
    squares: float  # of the residuals as they are
    work: float  # of an integrator, in steps times vectors


SURVEY_SUMS, TALLY_SUMS = len(Survey.kinds) - 1, len(Tallies.kinds)


@record
class Summary(Record):
    """What a pass leaves. Summaries of different rows merge by addition."""

    survey: Survey = inner(Survey)
    tallies: Tallies = inner(Tallies)
    parts: Floats = room("float", "parts", "part_sums")
    gram: Pairs = room("pair", "gram", "gram")  # of the terms and the residual; the upper half


@record
class Goal(Record):
    """What to minimise, and within which limits."""

    loss: int
    bend: float  # of a robust loss, or 0 to take it from the residuals
    tuning: float  # that bend in standard deviations
    give: float  # of the wall round a likelihood's domain, or 0 to soften it as needed
    is_variance_known: bool
    is_rounded: bool  # its summaries come from Python, in doubles even where pairs are asked for
    levels: int  # of noise to estimate. With only one, the factors stay as they are given
    level_of: Integers = room("int", "parts")
    factors: Floats = room("float", "parts")
    is_held: Integers = room("int", "parameters")
    is_linear: Integers = room("int", "parameters")
    is_signal: Integers = room("int", "parameters")  # the amplitude of a peak or a wave
    lower: Floats = room("float", "parameters")
    upper: Floats = room("float", "parameters")


@record
class Effort(Record):
    """How far to go."""

    tolerance: float  # how near to the minimum, in standard errors
    max_steps: int
    damping: float
    unled_steps: int  # the most steps where a lead-in on a sample found nothing
    is_precise: bool  # sum in pairs from the start
    keeps_weights: bool  # leave the robust weights in the last summary


@record
class Step(Record):
    """The small least-squares problem that a summary poses."""

    parameters: int
    inflation: float  # the largest variance inflation factor
    stiffness: float  # the same, measured against the curvature that damping is a share of
    base: Floats = room("float", "parameters")
    trial: Floats = room("float", "parameters")
    target: Floats = room("float", "parameters")
    units: Floats = room("float", "parameters")
    curvature: Floats = room("float", "parameters")
    first_effect: Floats = room("float", "parameters")  # on a sample, at the start
    inverse: Floats = room("float", "parameters")  # the diagonal of the inverse Gram matrix
    factors: Floats = room("float", "parts")  # while others are tried
    moved: Floats = room("float", "parameters")  # under a likelihood: the last step
    turned: Floats = room("float", "parameters")  # and how much the gradient fell on it
    unsoftened: Floats = room("float", "parameters")  # the point before the wall was softened
    softer: Floats = room("float", "parameters")  # and the minimum at the give before
    diagonal: Floats = room("float", "size")
    state: Integers = room("int", "parameters")
    pivot: Integers = room("int", "size")
    matrix: Pairs = room("pair", "size", "size")
    directions: Pairs = room("pair", "parameters", "size")


@record
class Basis(Record):
    """A linear model's derivatives, expanded in monomials of its centred features."""

    features: int
    entry_count: int
    origins: Floats = room("float", "features")
    centring: Integers = room("int", "features")
    recipes: Integers = room("int", "monomials", "ends")  # each as a product of two before it
    twins: Integers = room("int", "twins")  # where each entry of the Gram matrix is summed
    entries: Integers = room("int", "entries", "ends")  # a place in `expansion`, and a shift
    factors: Pairs = room("pair", "entries")
    expansion: Pairs = room("pair", "size", "monomials")
    vectors: Pairs = room("pair", "size", "vector")
    # For each place in the vectors, the span of the parameters that have an entry there.
    users: Integers = room("int", "vector", "ends")
    scratch: Pairs = room("pair", "gram")
    scales: Floats = room("float", "monomials")


@record
class Progress(Record):
    """Where the iteration stands."""

    status: int
    steps: int
    max_steps: int
    objective: float
    is_leading: bool  # the passes are over a sample
    was_led: bool
    all_rows: float  # that the sample stands for
    # A fit that estimates a scale is several rounds, each a minimisation or a single pass.
    stage: int
    rounds: int
    change: float  # of the scales, in the last round
    earlier_change: float
    spread: float  # of the response, apart from outliers
    least_calm: float  # the lowest `Tallies.calm_squares` so far
    squares_at_least: float  # and the plain squares there
    keeps_start: bool  # a linear model only draws the curve of its start
    ending: int
    only_measures: bool
    strays: int  # trials past the edge of a likelihood's domain
    stiffenings: int
    # Within a round.
    tolerance: float
    purpose: int  # of the pass that is asked for
    has_secant: bool  # `Step.moved` leads to the current point
    tries: int
    rescales: int
    damping: float
    growth: float
    gain: float
    predicted: float
    blur: float
    roughness: float
    stiffness: float


@record
class Solver(Record):
    parameters: int
    variables: int
    parts: int
    terms: int
    is_centred: bool
    has_deviance: bool
    is_quasi: bool
    is_implicit: bool
    roughness: float  # as in a `Shape`
    sample_rows: int  # in the sample that leads in to large data
    progress: Progress = inner(Progress)
    effort: Effort = inner(Effort)
    goal: Goal = inner(Goal)
    start: Floats = room("float", "parameters")
    current: Floats = room("float", "parameters")
    request: Request = inner(Request)
    survey: Survey = inner(Survey)
    summary: Summary = inner(Summary)  # which each pass fills
    best: Summary = inner(Summary)  # at the current point
    step: Step = inner(Step)
    basis: Basis = inner(Basis)
