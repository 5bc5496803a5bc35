"""Put the questions to every formula of a --vs."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from symfit.api.result import Result
from symfit.cli.arguments import inverted_values
from symfit.cli.points import prediction_points
from symfit.errors import SymfitError
from symfit.report import record
from symfit.report.findings import Findings
from symfit.report.words import layout, text

if TYPE_CHECKING:
    from symfit.api.fits import Fits

_KEYS = ("predictions", "inversions")


def _answers(fit: Result | Fits, asked: dict[str, Any], as_json: bool) -> Any:
    if isinstance(fit, Result):
        findings = fit.findings(**asked)
        if as_json:
            return {k: v for k, v in record.record(fit, findings).items() if k in _KEYS}
        return layout.joined(layout.titled(text.answer_tables(fit, findings)))
    from symfit.report.words import many
    from symfit.report.words.differences import label

    if not as_json:
        return many.answers(fit, fit.findings(**asked))
    records = [(label(g), _answers(each, asked, as_json)) for g, each in zip(fit.groups, fit)]
    found = {k: [{"group": g} | e for g, own in records for e in own.get(k, ())] for k in _KEYS}
    return {key: entries for key, entries in found.items() if entries}


def one_of(fit: Result | Fits) -> Result:
    """A curve that stands for all, where only their columns matter."""
    return fit if isinstance(fit, Result) else fit[int(fit.has_failed.argmin())]


def variables_of(comparison: Any) -> set[str]:
    """The names and the headers by which --predict may give any formula's variables."""
    each = map(one_of, comparison.results)
    return {name.strip() for fit in each for pair in fit.variables.items() for name in pair}


def to_draw(arguments: Namespace, comparison: Any, level: float) -> list[tuple[Result, Findings]]:
    """The formulas after the first, with their predictions."""
    found = []
    for fit in comparison.results[1:]:
        try:
            points = prediction_points(fit, arguments.predict, variables_of(comparison))
        except SymfitError:  # which the report gives
            points = None
        found.append((fit, fit.findings(level, points)))
    return found


def compared(arguments: Namespace, comparison: Any, level: float) -> tuple[dict[str, Any], str]:
    """The record's `comparison`, or the report's, with each formula's predictions."""
    fields = comparison.to_dict() if arguments.json else {}
    is_long = bool(arguments.by and not arguments.output)
    sections = [] if arguments.json else [[comparison.report(None) if is_long else str(comparison)]]
    for place, fit in enumerate(comparison.ranked if arguments.predict or arguments.invert else ()):
        try:
            points = prediction_points(one_of(fit), arguments.predict, variables_of(comparison))
            asked = {"level": level, "predict": points, "invert": inverted_values(arguments)}
            found = _answers(fit, asked, arguments.json)
        except SymfitError as error:  # it has other variables than the first formula
            if fit is comparison.results[0]:
                raise
            found = {"unanswered": str(error)} if arguments.json else str(error)
        if arguments.json:
            fields["ranking"][place] |= found
        else:
            lines = (line and f"  {line}" for line in found.split("\n"))
            sections.append([*layout.wrapped(fit.equation.text, f"From #{place + 1}  "), *lines])
    if (arguments.predict or arguments.invert) and sections:
        sections[-1] += layout.wrapped(text.bands_note(comparison.results[0].noise), "  ")
    held = [arguments.emit, arguments.save, *([] if arguments.by else [arguments.output])]
    if files := " and ".join(name for name in held if name and name != "-"):
        first = comparison.results[0]
        place = comparison.ranked.index(first) + 1
        sentence = f"{files}: the first formula given, #{place}, {first.equation.text}"
        sections.append(layout.wrapped(sentence, "Written  "))
    return {"comparison": fields}, layout.joined(sections)
