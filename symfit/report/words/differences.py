"""A test between groups, in words and as JSON."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from symfit.data.selection.headers import shown
from symfit.data.selection.labels import label_parts
from symfit.report import record
from symfit.report.words.layout import aligned, indented, the_rest, wrapped
from symfit.report.words.numbers import estimate_cells, estimate_headings, general, statistic
from symfit.wording import first_few, p_value

if TYPE_CHECKING:
    from symfit.inference.batch.differences import GroupTest

_MOST_NAMED = 20


def _name(group: Any) -> str:
    return shown("/".join(label_parts(group)))


def lines(test: GroupTest, most: int | None) -> list[str]:
    result = f"{statistic(test.f, test.df)}, {p_value(test.p)}"
    sentences = [f"{result}, against one value for all ({general(test.shared, 4)})."]
    if test.is_weighted:
        sentences.append(
            "The groups' noise levels clearly differ, so each group is weighted by its own, "
            "with Welch's correction."
        )
    if test.left_out:
        names = first_few(list(map(_name, test.left_out)), _MOST_NAMED)
        sentences.append(f"Left out, as they did not converge: {names}.")
    rows = [estimate_headings("", "Difference", test.level)]
    for group, value, error, ends in test.differences[:most]:
        rows.append([f"{_name(group)} - {_name(test.first)}", *estimate_cells(value, error, ends)])
    return [
        f"Does {test.parameter} differ between groups?",
        *(line for sentence in sentences for line in wrapped(sentence, "  ")),
        *indented(aligned(rows, "<>><") + the_rest(len(test.differences), most)),
    ]


def label(group: Any) -> str | list[str]:
    return label_parts(group) if isinstance(group, tuple) else str(group)


def fields(test: GroupTest) -> Any:
    differences = [
        {"group": label(group), "value": value, "stderr": error, "confidence": ends}
        for group, value, error, ends in test.differences
    ]
    return record.plain(
        {"f": test.f, "p": test.p, "df": test.df}
        | ({} if test.chi2 is None else {"chi2": test.chi2})
        | {"weighted": test.is_weighted, "shared": test.shared, "first": label(test.first)}
        | {"differences": differences, "left_out": list(map(label, test.left_out))}
    )
