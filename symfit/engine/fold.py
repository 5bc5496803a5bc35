"""The one reduction: fold rows into a summary. Summaries of different rows merge by addition."""

from typing import Any

from symfit.engine import layout as at
from symfit.engine.block import load_rows, run_kernel, set_row_scales, total_response
from symfit.engine.layout import BLOCK, Job, Pairs
from symfit.engine.losses import step_stretch, weigh_robustly
from symfit.engine.machine import call_back, compiled


@compiled
def summary_length(job: Job) -> int:
    return at.TALLIES + (job.terms + 1) ** 2


def make_fold(find_residuals: Any, add_block: Any, needs_totals: bool) -> tuple[Any, Any]:
    """Build the fold from the two stages in which linear and nonlinear models differ."""

    @compiled
    def fold(job: Job, summary: Pairs) -> None:
        """Summarise the current curve or chunk."""
        for i in range(summary_length(job)):
            summary[i] = 0.0
        summary[at.ROWS] = float(job.rows)
        is_survey, is_robust = job.request[at.SURVEY] != 0.0, job.request[at.LOSS] != 0.0
        is_scaled = is_robust or job.weighting != at.UNWEIGHTED
        for first in range(0, job.rows, BLOCK):
            count = min(BLOCK, job.rows - first)
            unclean = load_rows(job, first, count, 1)
            run_kernel(job, count)
            find_residuals(job, count)
            if is_scaled:
                unclean += set_row_scales(job, count)
            if unclean != 0.0:
                summary[at.UNCLEAN] = unclean
            if is_survey and needs_totals:
                total_response(job, count, is_scaled, summary)
            if is_robust:
                weigh_robustly(job, count, summary)
            add_block(job, count, is_scaled, summary)

    @compiled
    def gather(job: Job) -> None:
        """Fill `job.summary` for `job.request`, here or wherever the rows are."""
        is_survey = job.request[at.SURVEY] != 0.0
        if (
            is_survey and needs_totals
        ) or not job.remote:  # a remote survey takes its level from the sample
            fold(job, job.summary)
        if job.remote:
            call_back(job.callback, at.NEED_SUMMARY)
        if job.request[at.REWEIGH] and step_stretch(job.summary) >= 1.0:
            job.request[at.REWEIGH] = step_stretch(job.summary)
        if is_survey:
            for i in range(at.LAGGED):
                job.survey[i] = job.summary[i].high
            job.request[at.SURVEY] = 0.0

    return fold, gather


@compiled
def should_stop(job: Job) -> bool:
    """Whether the caller has given up, or the data need cleaning first."""
    return job.control[1] != 0 or job.survey[at.UNCLEAN] != 0.0


@compiled
def response_variation(job: Job) -> float:
    """The summed squares of the response about its mean."""
    mean_part = job.survey[at.RESPONSE] ** 2 / job.survey[at.WEIGHT]
    return max(job.survey[at.RESPONSE_SQUARED] - mean_part, 0.0)


@compiled
def response_squares(job: Job) -> float:
    """The size of the response, against which rounding errors are judged."""
    level = job.request[at.LEVEL]
    shift = level * (2.0 * job.survey[at.RESPONSE] + level * job.survey[at.WEIGHT])
    return abs(job.survey[at.RESPONSE_SQUARED] + shift)
