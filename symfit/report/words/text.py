"""The report on one fit: plain text that reads well in 80 columns."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from symfit.data.selection.headers import shown
from symfit.errors import either, option, spelled
from symfit.formula.language.parse import complex_columns
from symfit.formula.language.tree import unparse
from symfit.inference.derived.peaks import peaks_of
from symfit.inference.fitted import Fitted, counted
from symfit.inference.responses import robust_scales
from symfit.noise import Noise
from symfit.report.findings import Findings, is_brief, is_out_of_domain, place
from symfit.report.formulas import excel, statements
from symfit.report.words import peaks, ranking, responses
from symfit.report.words.layout import Rows, Table, aligned, indented, joined, titled, wrapped
from symfit.report.words.numbers import (
    estimate_cells,
    estimate_headings,
    general,
    interval,
    lopsided_interval,
    near_one,
    percent,
    rounded,
)
from symfit.wording import plural

# Past this, the standard error of a pair is three times what either would have alone.
_STRONG_CORRELATION, _MOST_CORRELATIONS = 0.95, 3


def binding(fit: Fitted) -> str:
    labels, pairs = fit.labels, [*fit.variables.items()]
    for response, headers in zip(fit.equation.responses, labels.response_headers.values()):
        if not fit.equation.is_implicit:
            pairs += zip(complex_columns(response.left) or response.left.names, headers)
    if fit.noise.column and (labels.binding.weights is not None or fit.noise.weighing):
        parts, keyword = enumerate(fit.equation.parts), fit.noise.column
        weights = {
            f"{keyword} of {p.name}": labels.part_header(i, of_weights=True) for i, p in parts
        }
        common = set(weights.values())
        pairs += [(keyword, common.pop())] if len(common) == 1 else weights.items()
    pairs += [(f"sigma of {name}", header) for name, header in fit.sigma_x.items()]
    return ", ".join(f"{name} = {shown(header)}" for name, header in pairs)


def status(fit: Fitted) -> str:
    if not (history := fit.solution.history):
        return fit.status
    steps = plural(fit.steps, "step")
    return f"{fit.status} after {steps} of gradient descent at rate {history.learning_rate:g}"


def heading(fit: Fitted, size: str, ending: str, notes: Sequence[str]) -> list[str]:
    """The first lines of the report on a fit, or on a batch that it stands for."""
    return [
        *wrapped(str(fit.equation), "Model   "),
        *wrapped(f"{binding(fit)} ({size})", "Data    "),
        *wrapped(ending, "Status  "),
        *(line for note in notes for line in wrapped(shown(note), "Note    ")),
    ]


def parameter_table(fit: Fitted, findings: Findings) -> Rows:
    rows = [estimate_headings("Parameter", "Value", findings.level)]
    rows[0] += [f"{percent(findings.level)} profile"] if findings.profile else []
    remarks = dict.fromkeys(fit.fixed, "fixed")
    remarks |= {name: f"at {side} bound" for name, side in fit.at_bounds.items()}
    intervals = fit.confidence_intervals(findings.level)
    for (name, value), error in zip(fit.params.items(), fit.stderr.values()):
        cells = estimate_cells(value, error, intervals[name])
        if name in remarks:
            cells[:2] = general(value, 12), remarks[name]
        if findings.profile:
            ends = findings.profile[name]
            cells.append("" if math.isnan(error) else lopsided_interval(*ends, value, error))
        rows.append([name, *cells])
    return rows


def derived_table(findings: Findings) -> Rows:
    rows = [estimate_headings("Derived", "Value", findings.level)] if findings.derived else []
    for name, each in findings.derived.items():
        cells = estimate_cells(*each) if each.stderr else [general(each.value, 12), "exact", ""]
        rows.append([name, *cells])
    return rows


def figure_table(fit: Fitted) -> Rows:
    remark = " (weighted)" if fit.noise.column or fit.sigma_x else ""
    rows = [[fit.noise.measure, general(fit.sse, 10) + remark]]
    freedom = f"({plural(fit.dof, 'degree')} of freedom)"
    if fit.noise.name:
        rows = [[fit.noise.measure, f"{general(fit.deviance, 10)} {freedom}"]]
        if fit.noise.is_discrete:
            rows.append(["Pearson dispersion", general(fit.reduced_chi2, 4)])
        elif fit.problem.levels == 1:
            rows.append(["Relative std. dev.", general(fit.residual_sd, 4)])
        return rows
    if fit.noise.is_known:
        rows.append(["Reduced chi-square", f"{general(fit.reduced_chi2, 4)} {freedom}"])
    elif fit.problem.levels > 1:  # which have no deviation in common
        rows.append(["Degrees of freedom", f"{fit.dof:,}"])
    else:
        rows.append(["Residual std. dev.", f"{general(fit.residual_sd, 4)} {freedom}"])
    if not fit.equation.is_implicit:
        rows.append(["R²", near_one(fit.r2)])
    if fit.noise.loss:
        scales = ", ".join(general(s, 4) for s in robust_scales(fit.problem, fit.outcome).values())
        rows.append(["Robust loss", f"{fit.noise.loss.name}, scale {scales}"])
    return rows


def _correlations(fit: Fitted) -> list[str]:
    names, matrix = list(fit.params), np.nan_to_num(np.triu(fit.correlation, 1))
    pairs = np.argwhere(abs(matrix) > _STRONG_CORRELATION).tolist()
    pairs.sort(key=lambda pair: -abs(matrix[tuple(pair)]))
    listed = [f"{names[j]},{names[k]}\xa0{matrix[j, k]:+.3f}" for j, k in pairs]
    more = f" and {len(pairs) - _MOST_CORRELATIONS} more" if pairs[_MOST_CORRELATIONS:] else ""
    return wrapped("  ".join(listed[:_MOST_CORRELATIONS]) + more, "Strong correlations   ")


def equivalents(fit: Fitted) -> list[str]:
    """A sentence for each other set of parameters that draws the curve, and how to choose."""
    sentences = []
    for other in fit.equivalent:
        listed = ", ".join(
            f"{name}\xa0=\xa0{general(value, 5)}"
            for name, value in other.items()
            if value != fit.params[name]
        )
        sentences.append(f"{listed} draws the same curve.")
    advice = f"The data cannot choose; {spelled(option('start'))} does."
    return [*sentences, advice] if sentences else []


def equivalent_lines(sentences: Sequence[str]) -> list[str]:
    labels = ["Equal fit  ", *[" " * len("Equal fit  ")] * len(sentences)]
    return [line for pair in zip(sentences, labels) for line in wrapped(*pair)]


def assumption(fit: Fitted, group: str = "") -> str:
    levels = ", with a level for each response" if fit.problem.levels > 1 else ""
    noise = fit.noise.described + levels
    sentence = f"The errors assume the right formula and independent noise {noise}."
    if doubt := fit.doubt:
        return f"{sentence} {spelled(doubt)}{f' (judged by {group})' if group else ''}."
    if not fit.problem.is_shape.any():
        return sentence
    profile = spelled(either(python="profile()", command="--profile"))
    return f"{sentence} They are linear approximations; {profile} checks them."


def _place(fit: Fitted, variable: int, value: float) -> str:
    found = place(fit, variable, value)
    return (
        fit.labels.origins[variable].shown(found) if isinstance(found, str) else general(found, 15)
    )


def _moment(fit: Fitted, count: float) -> str:
    """To the second, unless the data span only a few."""
    text = _place(fit, 0, count)
    return text if is_brief(fit, 0) or ":" not in text else text.partition(".")[0]


def _with_spare_digits(value: float, error: float) -> str:
    """Seven digits, or more where the error is smaller than that."""
    return max(general(value, 7), rounded(value, error), key=len)


def _interval_headings(findings: Findings) -> list[str]:
    return [f"{percent(findings.level)} {kind}" for kind in ("confidence", "prediction")]


def _prediction_rows(fit: Fitted, findings: Findings) -> Rows:
    assert findings.predictions is not None
    value, confidence, prediction, extrapolated = findings.predictions
    names, weights = fit.equation.variables, findings.answers[0].weights
    left = "formula" if fit.equation.is_implicit else unparse(fit.equation.response)
    rows = [[*names, left, *_interval_headings(findings), ""]]
    for i, is_held in enumerate(is_out_of_domain(fit, findings)):
        error = (confidence.high[i] - confidence.low[i]) / 4
        bands = [interval(band.low[i], band.high[i], error) for band in (confidence, prediction)]
        if fit.noise.name == "poisson" and np.isfinite(prediction.high[i]):  # whole counts
            bands[1] = f"{prediction.low[i]:.0f} to {prediction.high[i]:.0f}"
        points = [_place(fit, v, findings.points[v][i]) for v in range(len(names))]
        remarks = ["extrapolated"] if extrapolated[i] else []
        if is_held:
            remarks.append("formula out of range")
        if weights is not None and weights[i] != 1:
            remarks.append(f"weight {general(weights[i])}")
        rows.append([*points, _with_spare_digits(value[i], error), *bands, ", ".join(remarks)])
    return rows


def _inversion_rows(fit: Fitted, findings: Findings) -> Rows:
    names = [*fit.equation.variables, unparse(fit.equation.response)]
    rows = [[names[1], names[0], *_interval_headings(findings)]]  # an implicit curve reaches a y

    for value, solutions in findings.inversions:
        for x, *bands in solutions:
            if names[0] in fit.origins:  # two intervals of dates are too long for one line
                lows, highs = ([_moment(fit, end) for end in ends] for ends in zip(*bands))
                rows.append([general(value, 12), _moment(fit, x), *(f"{low} to" for low in lows)])
                rows.append(["", "", *highs])
                continue
            error = (bands[0].high - bands[0].low) / 4
            rounding = np.ptp(fit.extent[0]) / 100 if math.isinf(error) else error
            stretches = [interval(*band, rounding) for band in bands]
            rows.append([general(value, 12), _with_spare_digits(x, error), *stretches])
        if not solutions:
            rows.append([general(value, 12), "none", "in the data's range", ""])
    return rows


def answer_tables(fit: Fitted, findings: Findings) -> list[Table]:
    """For each part that was asked."""
    parts, sides = findings.by_part(fit), ">" * (len(fit.equation.variables) + 1) + "<"
    tables = [Table("Predictions", sides, _prediction_rows(*p)) for p in parts if p[1].predictions]
    return tables + [
        Table("Inverse predictions", ">><", _inversion_rows(*p)) for p in parts if p[1].inversions
    ]


def cell_tables(fit: Fitted, findings: Findings) -> list[Table]:
    if not (found := findings.excel):
        return []
    cells = ", ".join(f"{n} in {excel.address(v)}" for v, n in enumerate(fit.equation.variables))
    if fit.equation.is_implicit:
        cells += "; it is 0 on the curve"
    remark = f"with {cells}" if cells else ""
    if isinstance(found, str):
        return [Table("Excel", "<", [[remark], [found]])]
    return [Table("Excel", "<", [["", remark], *map(list, found.items())])]


def bands_note(noise: Noise) -> str:
    otherwise = ", unless the point has its own" if noise.has_bare_weights else ""
    return f"Confidence is for the true curve; prediction is for {noise.new_row}{otherwise}."


def report(fit: Fitted, findings: Findings) -> str:
    """Without the warnings, which the command prints apart."""
    head = heading(fit, counted(fit.n, fit.equation), status(fit), fit.notes)
    if fit.status == "failed":
        return joined([head])
    figures = aligned(figure_table(fit), "<")
    if np.isfinite(fit.outcome.stderr).any():
        figures += _correlations(fit) + wrapped(assumption(fit))
    pasteable = ["Fitted formula", *indented(statements.as_lines(statements.expanded(fit)))]
    if centred := statements.centred(fit):
        title = "Centred form (use this one: the expanded form loses the curve to rounding)"
        pasteable += [title, *indented(statements.as_lines(centred))]
    if answers := titled(answer_tables(fit, findings)):
        answers[-1] += wrapped(bands_note(fit.noise), "  ")
    sections = [
        head,
        aligned(parameter_table(fit, findings), "<>><"),
        aligned(peaks.table(peaks_of(fit, findings.level)), "<>>>>"),
        aligned(derived_table(findings), "<>><"),
        equivalent_lines(equivalents(fit)),
        aligned(responses.of_fit(fit), "<<>"),
        figures,
        pasteable,
        *titled(ranking.of_counts(fit.estimate.ranking)),
        *titled(cell_tables(fit, findings)),
    ]
    return joined(sections + answers)
