"""The report on one fit: plain text that reads well in 80 columns."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence

import numpy as np

from symfit.data.selection.binding import shown
from symfit.errors import either, option, spelled
from symfit.formula.language.parse import complex_columns
from symfit.formula.language.tree import unparse
from symfit.inference.derived.peaks import peaks_of
from symfit.inference.fitted import Fitted, counted
from symfit.inference.responses import places_by_response
from symfit.noise import Noise
from symfit.report.findings import Findings, is_brief, is_out_of_domain, place
from symfit.report.formulas import excel, statements
from symfit.report.words import derived, peaks, responses
from symfit.report.words.numbers import (
    aligned,
    general,
    interval,
    lopsided_interval,
    near_one,
    percent,
    rounded,
)

_STRONG_CORRELATION, _MOST_CORRELATIONS = 0.95, 3


def wrapped(text: str, label: str = "") -> list[str]:
    return textwrap.wrap(
        text,
        80,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_long_words=False,
        break_on_hyphens=False,
    )


def binding(fit: Fitted) -> str:
    facts, pairs = fit.labels, [*fit.variables.items()]
    for response, headers in zip(fit.equation.responses, facts.response_headers.values()):
        if not fit.equation.is_implicit:
            pairs += zip(complex_columns(response.left) or response.left.names, headers)
    if fit.noise.column and (facts.binding.weights is not None or fit.noise.weighing):
        parts, keyword = enumerate(fit.equation.parts), fit.noise.column
        weights = {
            f"{keyword} of {p.name}": facts.part_header(i, of_weights=True) for i, p in parts
        }
        common = set(weights.values())
        pairs += [(keyword, common.pop())] if len(common) == 1 else weights.items()
    pairs += [(f"sigma of {name}", header) for name, header in fit.sigma_x.items()]
    return ", ".join(f"{name} = {shown(header)}" for name, header in pairs)


def status(fit: Fitted) -> str:
    history = fit.solution.history
    steps = f"{fit.steps:,} step{'s' * (fit.steps != 1)}"
    if history:
        return f"{fit.status} after {steps} of gradient descent at rate {history.learning_rate:g}"
    return fit.status


def parameter_table(fit: Fitted, findings: Findings) -> list[list[str]]:
    level = percent(findings.level)
    rows = [["Parameter", "Value", "Std. error", f"{level} confidence"]]
    rows[0] += [f"{level} profile"] if findings.profile else []
    remarks = dict.fromkeys(fit.fixed, "fixed")
    remarks |= {name: f"at {side} bound" for name, side in fit.at_bounds.items()}
    intervals = fit.confidence_intervals(findings.level)
    for name, value in fit.params.items():
        error = fit.stderr[name]
        cells = [interval(*intervals[name], error)]
        if findings.profile:
            cells.append(lopsided_interval(*findings.profile[name], value, error))
        cells = [""] * len(cells) if math.isnan(error) else cells
        shown_value = general(value, 12) if name in remarks else rounded(value, error)
        rows.append([name, shown_value, remarks.get(name) or rounded(error, error), *cells])
    return rows


def robust_scales(fit: Fitted) -> dict[str, float]:
    """Where the loss bends: for each response in its own units, if they have a level each."""
    if fit.problem.levels == 1:
        return {fit.equation.responses[0].name: float(fit.outcome.robust_scale)}
    scales, places = (
        fit.outcome.robust_scale / fit.outcome.factors,
        places_by_response(fit.equation),
    )
    return {name: float(scales[own[0]]) for name, own in places.items()}


def figure_table(fit: Fitted) -> list[list[str]]:
    remark = " (weighted)" if fit.noise.column or fit.sigma_x else ""
    rows = [
        [
            f"Summed squared {'distance' if fit.noise.distance else 'error'}",
            general(fit.sse, 10) + remark,
        ]
    ]
    freedom = f"({fit.dof:,} degree{'s' * (fit.dof != 1)} of freedom)"
    if fit.noise.name:
        rows = [["Deviance", f"{general(fit.deviance, 10)} {freedom}"]]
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
        scales = ", ".join(general(scale, 4) for scale in robust_scales(fit).values())
        rows.append(["Robust loss", f"{fit.noise.loss.name}, scale {scales}"])
    return rows


def _correlations(fit: Fitted) -> list[str]:
    names, matrix = list(fit.params), np.nan_to_num(np.triu(fit.correlation, 1))
    pairs = sorted(
        np.argwhere(abs(matrix) > _STRONG_CORRELATION).tolist(),
        key=lambda jk: -abs(matrix[jk[0], jk[1]]),
    )
    if not pairs:
        return []
    listed = [
        f"{names[j]},{names[k]}\xa0{matrix[j, k]:+.3f}" for j, k in pairs[:_MOST_CORRELATIONS]
    ]
    more = f" and {len(pairs) - len(listed)} more" if len(pairs) > len(listed) else ""
    return [
        line.replace("\xa0", " ")
        for line in wrapped("  ".join(listed) + more, "Strong correlations   ")
    ]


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
    lines = (line for pair in zip(sentences, labels) for line in wrapped(*pair))
    return [line.replace("\xa0", " ") for line in lines]


def assumption(fit: Fitted, group: str = "") -> str:
    noise = fit.noise.described + ", with a level for each response" * (fit.problem.levels > 1)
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


def prediction_rows(fit: Fitted, findings: Findings) -> list[list[str]]:
    assert findings.predictions is not None
    value, confidence, prediction, extrapolated = findings.predictions
    names, weights = fit.equation.variables, findings.answers[0].weights
    left = "formula" if fit.equation.is_implicit else unparse(fit.equation.response)
    rows = [[*names, left, *_interval_headings(findings), ""]]
    for i, is_held in enumerate(is_out_of_domain(fit, findings)):
        error = (confidence.high[i] - confidence.low[i]) / 4
        bands = [interval(band.low[i], band.high[i], error) for band in (confidence, prediction)]
        points = [_place(fit, v, findings.points[v][i]) for v in range(len(names))]
        remarks = ["extrapolated"] if extrapolated[i] else []
        if is_held:
            remarks.append("formula out of range")
        if weights is not None and weights[i] != 1:
            remarks.append(f"weight {general(weights[i])}")
        rows.append([*points, _with_spare_digits(value[i], error), *bands, ", ".join(remarks)])
    return rows


def inversion_rows(fit: Fitted, findings: Findings) -> list[list[str]]:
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


def answer_tables(fit: Fitted, findings: Findings) -> list[tuple[str, str, list[list[str]]]]:
    """For each part that was asked: a title, the sides on which the cells align, and the rows."""
    parts, sides = findings.by_part(fit), ">" * (len(fit.equation.variables) + 1) + "<"
    tables = [("Predictions", sides, prediction_rows(*p)) for p in parts if p[1].predictions]
    return tables + [
        ("Inverse predictions", ">><", inversion_rows(*p)) for p in parts if p[1].inversions
    ]


def cell_tables(fit: Fitted, findings: Findings) -> list[tuple[str, str, list[list[str]]]]:
    if not (found := findings.excel):
        return []
    cells = ", ".join(f"{n} in {excel.address(v)}" for v, n in enumerate(fit.equation.variables))
    rows = [[found]] if isinstance(found, str) else [list(pair) for pair in found.items()]
    cells += "; it is 0 on the curve" * fit.equation.is_implicit
    return [("Excel", "<", [[*[""] * (len(rows[0]) - 1), f"with {cells}" if cells else ""], *rows])]


def titled(tables: Sequence[tuple[str, str, list[list[str]]]]) -> list[list[str]]:
    """Tables that follow one another under the same title have it once."""
    sections, titles = [], set[str]()
    for title, sides, rows in tables:
        lines = [f"  {line}" for line in aligned(rows, sides)]
        sections.append(lines if title in titles else [title, *lines])
        titles.add(title)
    return sections


def bands_note(noise: Noise) -> str:
    otherwise = ", unless the point has its own" if noise.has_bare_weights else ""
    return f"Confidence is for the true curve; prediction is for {noise.new_row}{otherwise}."


def _answers(fit: Fitted, findings: Findings) -> list[list[str]]:
    sections = titled(answer_tables(fit, findings))
    if sections:
        sections[-1] += wrapped(bands_note(fit.noise), "  ")
    return sections


def joined(sections: Sequence[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(section) for section in sections if section)


def _indented(sides: statements.Sides) -> list[str]:
    return [f"  {line}" for line in statements.as_lines(sides)]


def report(fit: Fitted, findings: Findings) -> str:
    """Without the warnings, which the command prints apart."""
    head = [
        *wrapped(str(fit.equation), "Model   "),
        *wrapped(f"{binding(fit)} ({counted(fit.n, fit.equation)})", "Data    "),
        *wrapped(status(fit), "Status  "),
        *(line for note in fit.notes for line in wrapped(shown(note), "Note    ")),
    ]
    if fit.status == "failed":
        return joined([head])
    figures = aligned(figure_table(fit), "<")
    if np.isfinite(fit.outcome.stderr).any():
        figures += _correlations(fit) + wrapped(assumption(fit))
    pasteable = ["Fitted formula", *_indented(statements.expanded(fit))]
    if centred := statements.centred(fit):
        pasteable += [
            "Centred form (use this one: the expanded form loses the curve to rounding)",
            *_indented(centred),
        ]
    table = aligned(parameter_table(fit, findings), "<>><")
    others = equivalent_lines(equivalents(fit))
    worked_out = aligned(derived.table(findings.derived, findings.level), "<>><")
    by_response = aligned(responses.of_fit(fit), "<<>")
    of_peaks = aligned(peaks.table(peaks_of(fit, findings.level)), "<>>>>")
    sections = [head, table, of_peaks, worked_out, others, by_response, figures, pasteable]
    if ranked := peaks.ranking_table(fit.estimate.ranking):
        sections += titled([(peaks.RANKING_TITLE, ">" * (len(ranked[0]) - 1) + "<", ranked)])
    return joined([*sections, *titled(cell_tables(fit, findings)), *_answers(fit, findings)])
