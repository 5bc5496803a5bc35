"""Tables for a notebook."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

from symfit.inference.derived.peaks import peaks_of
from symfit.inference.fitted import Fitted, counted
from symfit.report.findings import Findings
from symfit.report.formulas import statements
from symfit.report.words import peaks, ranking, responses, text

# These classes keep MathJax from reading dollar signs in a header or a label as mathematics.
_NO_MATHS = 'class="tex2jax_ignore mathjax_ignore"'


def table(rows: Sequence[Sequence[str]], has_heading: bool = True) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    lines = (line(row, "th" if has_heading and not i else "td") for i, row in enumerate(rows))
    return f"<table {_NO_MATHS}>{''.join(lines)}</table>" if rows else ""


def paragraphs(texts: Sequence[str]) -> str:
    return "".join(f"<p {_NO_MATHS}>{escape(each)}</p>" for each in texts)


def fit_html(fit: Fitted, findings: Findings) -> str:
    count = counted(fit.n, fit.equation)
    summary = f"{fit.equation} with {text.binding(fit)}: {text.status(fit)}, {count}"
    parts = [
        paragraphs([summary, *(f"Warning: {warning}" for warning in fit.warnings), *fit.notes])
    ]
    if fit.status != "failed":
        formula = "\n".join(statements.as_lines(statements.faithful(fit)))
        parts += [
            table(text.parameter_table(fit, findings)),
            table(text.derived_table(findings)),
            table(peaks.table(peaks_of(fit, findings.level))),
            *(table(each.rows) for each in ranking.of_counts(fit.estimate.ranking)),
            paragraphs(text.equivalents(fit)),
            table(responses.of_fit(fit)),
            table(text.figure_table(fit), has_heading=False),
            f"<pre>{escape(formula)}</pre>",
            paragraphs([text.assumption(fit)]),
        ]
    return f"<div>{''.join(parts)}</div>"
