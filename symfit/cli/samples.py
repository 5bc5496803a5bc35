"""Answer each row of the file that --invert or --predict names."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from symfit.api.fits import Fits
from symfit.api.result import Result
from symfit.cli.arguments import listed
from symfit.cli.points import points_in, table_of_points
from symfit.cli.rivals import one_of
from symfit.data.cells.values import parse_number
from symfit.data.formats.arrow import from_floats, plain
from symfit.data.selection.headers import listing, matches, shown
from symfit.data.selection.labels import Numbering, coded
from symfit.data.sources import open_table
from symfit.data.table import Column, Floats, ReadOptions, Table
from symfit.errors import SymfitError
from symfit.formula.language.tree import unparse
from symfit.inference.batch.samples import Share, curves_of, read_shares, shares_of
from symfit.inference.fitted import Fitted
from symfit.inference.inversion.invert import PREDICTION, check_invertible, place_of
from symfit.inference.parts import parts_of
from symfit.inference.units import options_like, response_as_numbers
from symfit.report.tables import export, samples
from symfit.report.tables.curves import distinct_names
from symfit.report.words import layout, text
from symfit.report.words.numbers import percent
from symfit.wording import first_few

_MOST_NAMED = 5


class _Sheet(NamedTuple):
    """The file as one formula reads it."""

    table: Table
    arrays: list[Floats]
    part: int = 0


def _headers(columns: tuple[Column, ...]) -> dict[int, str]:
    return {i: column.name for i, column in enumerate(columns) if not column.is_index}


def _trials(part: Fitted, table: Table, path: str) -> Any:
    """The curve gives shares, and the file successes, as the standards did."""
    header = part.labels.part_header(part.place, of_weights=True)
    if len(found := matches(header.strip(), _headers(table.columns))) == 1:
        return np.concatenate([values for (values,) in table.numbers(found)])
    if (constant := parse_number(header, None)) is None:
        raise SymfitError(f"{path} needs each sample's trials. Give it a column {header!r}.")
    return constant


def _to_invert(fit: Fitted, path: str, response: str | None, options: ReadOptions) -> _Sheet:
    parts = dict(enumerate(parts_of(fit)))
    check_invertible(parts[0])
    if response is not None:
        parts = {(place := place_of(fit.equation, response)): parts[place]}

    def found_in(columns: tuple[Column, ...]) -> list[tuple[int, int]]:
        """Each part and column that could be meant."""
        headers, found = _headers(columns), []
        only = list(headers) if len(headers) == len(parts) == 1 else []
        for place, part in parts.items():
            names = (
                part.response.strip(),
                part.equation.response_name,
                unparse(part.equation.response),
            )
            own = next(filter(None, (matches(name, headers) for name in names)), only)
            found += [(place, column) for column in own]
        return found

    table = open_table(path, options).choose(lambda columns: len(found_in(columns)) == 1)
    found, last = found_in(table.columns), parts[max(parts)]
    if len({place for place, _ in found}) > 1:
        name = last.equation.response_name
        raise SymfitError(f"{path} holds several responses. Choose one: --invert {name}={path}.")
    if len(found) != 1:
        wanted = " or ".join(repr(part.response) for part in parts.values())
        raise SymfitError(
            f"{path} needs one column of values to invert. Give it the header {wanted}. "
            + listing(table.columns)
        )
    (place, column), part = found[0], parts[found[0][0]]
    if not (chunks := [values for (values,) in table.numbers([column])]):
        raise SymfitError(f"{path} has no rows to invert.")
    values = response_as_numbers(
        part.response_column, table.columns[column], np.concatenate(chunks), path
    )
    if table.columns[column].name != unparse(part.equation.response):  # as the standards were
        with np.errstate(all="ignore"):
            values = part.equation.observed([], values)
    if fit.noise.name == "binomial":
        values = values / _trials(part, table, path)
    return _Sheet(table, [values], place)


def _rows(table: Table) -> pa.Table:
    """Under distinct names, since a column of whole numbers may hold fractions later on."""
    names = distinct_names([column.name for column in table.columns])
    batches = table.batches(range(len(names)))
    pieces = [pa.table(list(map(plain, batch.columns)), names) for batch in batches]
    return pa.concat_tables(pieces, promote_options="permissive")


def _own_curves(fits: Fits, table: Table, rows: pa.Table) -> tuple[Any, list[Any]] | None:
    """Each row's curve, and the labels that have none. None if the file names no groups."""
    found = [matches(header.strip(), _headers(table.columns)) for header in fits.group_headers]
    if any(len(own) != 1 for own in found):
        return None
    numbering = Numbering()
    codes = numbering.of([coded(plain(rows.column(own[0]))) for own in found])
    curves = curves_of(fits, numbering.labels)
    strays = [label for label, curve in zip(numbering.labels, curves) if curve < 0]
    return np.append(curves, -1)[codes], strays


def _taken(rows: pa.Table, places: Any) -> pa.Table:
    return rows.take(from_floats(places.astype(np.float64), as_integers=True))


def _answered(arguments: Namespace, fit: Result | Fits, level: float) -> tuple[pa.Table, Any, Any]:
    """The rows with their answers, the code of each one's range, and the labels with no curve."""
    (job, path, response), strays = arguments.samples, list[Any]()
    one = one_of(fit)
    options = replace(options_like(one.labels), missing=tuple(listed(arguments.missing)))
    if job == "invert":
        table, arrays, part = _to_invert(one, path, response, options)
    else:
        table, part = table_of_points(one, path, options), 0
        arrays = points_in(one, table, path)
    rows, columns = _rows(table), samples.Columns()
    shares: Iterable[Share] = [(one, slice(None))]
    if isinstance(fit, Fits):
        if own := _own_curves(fit, table, rows):
            curves, strays = own
        elif job == "invert":
            wanted = " and ".join(map(repr, fit.group_headers))
            raise SymfitError(
                f"{path} must say which curve each sample belongs to. Give it a column {wanted}."
            )
        else:  # every group at every row
            curves, places = np.divmod(np.arange(len(fit) * rows.num_rows), rows.num_rows)
            rows, arrays = _taken(rows, places), [values[places] for values in arrays]
            labels = _taken(fit.to_arrow().select(range(len(fit.group_headers))), curves)
            columns = dict(zip(labels.column_names, labels.columns))
        shares = shares_of(fit, curves)
    if job == "invert":
        found = read_shares(shares, part, arrays[0], level, [PREDICTION])
        answers, codes = samples.inverted(one.labels, found)
    else:
        answers, codes = samples.predicted(one.labels, shares, arrays, level)
    if arguments.vs:
        columns["formula"] = export.repeated(fit.equation.text, rows.num_rows)
    return samples.beside(rows, columns | answers), codes, strays


def answer(
    arguments: Namespace, fits: Sequence[Result | Fits], level: float
) -> tuple[dict[str, Any], str, list[str]]:
    """For each formula in turn. Writes --answers, and returns keys, a report and warnings."""
    tables, codes, strays = zip(*(_answered(arguments, fit, level) for fit in fits))
    found = samples.Answered(
        pa.concat_tables(tables, promote_options="permissive"), np.hstack(codes)
    )
    counts = ", ".join(
        f"{n:,} {'in range' if name == 'in' else name}" for name, n in found.counts.items()
    )
    meaning = f"Low and high bound the {percent(level)} interval for {fits[0].noise.new_row}."
    if arguments.samples.job == "predict":
        meaning = text.bands_note(fits[0].noise)
    fields: dict[str, Any] = {"file": arguments.answers, "counts": found.counts}
    if arguments.answers:
        export.write_table(arguments.answers, fits[0].labels.paths, found.table)
        report = layout.wrapped(f"{shown(arguments.answers)}: {counts}. {meaning}", "Answers  ")
    elif arguments.json:
        fields["rows"], report = samples.records(found.table), []
    else:
        report = ["Inverse predictions", *(f"  {line}" for line in samples.lines(found.table))]
        report += layout.wrapped(f"{counts}. {meaning}", "  ")
    names = first_few(list(map(str, strays[0])), _MOST_NAMED)
    warnings = [f"{arguments.samples.path} names groups that have no curve: {names}."]
    return {"answers": fields}, "\n".join(report), warnings if strays[0] else []
