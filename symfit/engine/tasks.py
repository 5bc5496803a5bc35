"""The records through which Python gives the engine work, and gets its answers."""

from __future__ import annotations

from symfit.engine.core.record import Floats, Integers, Pairs, Record, inner, record, room
from symfit.engine.core.state import Block, Effort, Solver, Summary, Table

ENTRY = "work"
# The functions of a generated module that the engine calls.
GENERATED = ("fold_rows", "fill_lines", "transform_rows")
# With states, the pass calls the integrator, which calls these, in the order of `states.path`.
OF_STATES = ("initial_values", "rates", "responses", "switches")
INTEGRATOR = "follow_rows"
LINKED = (*GENERATED, *OF_STATES, INTEGRATOR)

# What threads share out: pieces of the rows of one solve, whole solves, pieces of one pass, curves
# on each of which start values race, or lots of the groups of a joint fit.
SOLVE, SOLVE_EACH, SUMMARISE, DRAW, RACE, SOLVE_GROUPS = range(6)
# What one thread does: the stages of a solve whose summaries come from Python, adding two, and
# working out a `Design`.
BEGIN, ADVANCE, FINISH, MERGE, LAY_OUT = range(6, 11)
# In a task's budget, a step costs about as much as so many rows.
ROWS_A_STEP = 64
# How much of a `Report` an outcome holds.
BRIEF, ESTIMATE, PART = range(3)
# What DRAW writes. A move is the curve's change along one row of the covariance's root.
VALUES, VALUES_AND_ERRORS, VALUES_AND_MOVES, RESIDUALS = range(4)
# Who enters the engine. The caller comes back now and then, so that it hears Ctrl-C.
CALLER, CALLER_AGAIN, HELPER = range(3)
# The counters of a task: the next item, the last that is open, those done, and a flag to stop.
NEXT, OPEN, DONE, OVER = range(4)

# What the figures of a fit show at a glance, as bits.
SOUND = 1  # a minimum at which every parameter has an effect of its own
IS_EXACT = 2  # the residuals are so small that rounding the data would explain them
FLAT = 4  # the curve explains no more than its parameters would of pure noise
PATTERNED = 8  # neighbouring residuals are alike, as they are under a wrong curve
WEAK = 16  # flat, or with a peak or a wave that may be fitting only noise
PLAIN = 32  # nothing here for the judge to look into
DROPPING = 64  # a robust fit gave far rows no weight, since they dragged the curve onto themselves
BOLD = 128  # patterned beyond what chance leaves in a few curves of a large batch

# A standard error of this many times its parameter leaves even the order of magnitude open.
VAGUE = 10.0
# Past this inflation, terms cancel to the last digit of a double.
CANCELLING = 1e15
# Past this one, doubles keep too little of what a shared parameter alone explains in a group.
MOST_GROUP_INFLATION = 1e6


@record
class Figures(Record):
    status: float
    signs: float
    steps: float
    rows: float
    weight: float  # of all rows
    mean: float  # of the response
    dof: float
    sse: float
    sst: float
    objective: float  # what was minimised: the SSE, a deviance, or a robust loss
    variance: float  # of a row of weight 1
    inflation: float  # the largest variance inflation factor
    lagged: float
    robust_scale: float
    mean_slope: float  # of a robust loss's influence function


@record
class Report(Record):
    """A fit's outcome. Its members lie in this order, and a caller takes as many as it needs."""

    figures: Figures = inner(Figures)
    params: Floats = room("float", "parameters")
    stderr: Floats = room("float", "parameters")
    states: Floats = room("float", "parameters")
    factors: Floats = room("float", "parts")
    parts: Floats = room("float", "parts", "part_sums")  # with each response about its own mean
    # ESTIMATE adds what predicts with intervals.
    root: Floats = room("float", "parameters", "parameters")  # the covariance is root.T @ root
    extent: Floats = room("float", "variables", "ends")
    centred: Floats = room("float", "centred")  # a linear model's `Request.point`
    centred_root: Floats = room("float", "parameters", "monomials")
    # PART adds what makes a group a part of a larger fit.
    swept: Floats = room("float", "size", "size")
    tallies: Floats = room("float", "tallies")
    # How a linear model's monomials and then its parameters move: along a root of the inverse Gram
    # matrix for each free parameter, and for each held one as the free ones follow it.
    moves: Floats = room("float", "parameters", "vector")


@record
class Design(Record):
    """What the fits of a linear model have in common, where only their responses differ."""

    first: int  # row of a curve that has those variables and weights
    rows: int
    parameters: int
    curves: int  # orthogonal ones of length 1, which span the model
    width: int
    zero_place: int  # of a float that is 0
    # The fit of a response of zero, for a variance of 1; and its monomials and then parameters.
    outcome: Floats = room("float", "width")
    origin: Pairs = room("pair", "vector")
    moves: Pairs = room("pair", "vector", "parameters")  # of each, that add each curve to it
    reach: Floats = room("float", "vector")  # of those moves together
    # For each block, as a `Block` holds its pairs: the curves, and last that fit's residuals.
    lines: Floats = room("aligned", "blocks", "ends", "gram", "block")


@record
class Task(Record):
    """One piece of work, which any number of threads may join. Places are addresses."""

    operation: int
    items: int
    lots: int  # a thread takes one of so many parts of the items that are left, or if 0 one item
    budget: int  # rows that the caller passes over before it comes back
    sleep_place: int  # of the system's function
    sleep_length: int
    goal_place: int
    starts_place: int
    start_stride: int
    spans_place: int  # each curve's first row and the row after its last; or 0, for all rows
    input_place: int  # a summary, or a root of the covariance
    output_place: int
    width: int  # of one outcome
    detail: int  # of an outcome, or of a drawing
    solver_place: int  # the caller's
    piece_rows: int
    sample_piece_rows: int
    pieces_place: int  # a summary for each piece
    sample_place: int
    of_rows: int  # how many rows a sample stands for, or 0 without one
    design_place: int  # or 0, where each curve is solved by itself
    first_item: int  # of the current pass
    counters: Integers = room("int", "counters")
    effort: Effort = inner(Effort)
    table: Table = inner(Table)
    sample: Table = inner(Table)


@record
class Sharing(Record):
    """The input of SOLVE_GROUPS. `groups.Order` explains most of it."""

    groups: int
    lot: int  # groups in an item
    held_place: int
    shared_place: int
    shared_count: int
    request_place: int
    request_size: int
    is_exact: bool
    multipliers_place: int
    fewest_rows: int
    drops_failures: bool
    has_leads: bool  # the tracks hold more than parameters
    # To add the groups up: an outcome for each lot, and where two of its arrays begin.
    totals_place: int
    total_width: int
    swept_at: int
    tallies_at: int
    # Or to write their estimates: the outcome of the shared parameters, and two of its arrays.
    joint_place: int
    root_place: int
    states_place: int


@record
class Worker(Record):
    """One thread's memory."""

    item: int
    last_item: int
    claimed: int
    group: int  # within its item
    has_request: bool  # the solver's is still that of the `Sharing`
    goal_size: int
    summary_size: int
    solver: Solver = inner(Solver)
    block: Block = inner(Block)
    summary: Summary = inner(Summary)
    report: Report = inner(Report)
    zeros: Floats = room("float", "block")
