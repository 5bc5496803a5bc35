"""Match samples to the curves of a batch by their labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from symfit.data.selection.labels import label_parts
from symfit.data.table import Floats
from symfit.errors import SymfitError
from symfit.inference.batch.fitted_many import FittedMany
from symfit.inference.fitted import Fitted
from symfit.inference.inversion.unknowns import (
    BOTH,
    MISSING,
    NO_CURVE,
    Unknowns,
    as_values,
    read_off,
    unknowns_of,
)
from symfit.inference.parts import parts_of

Share = tuple[Fitted, Any]  # a curve, and the places of its samples


def _by_value(label: Any) -> tuple[Any, ...]:
    def value(text: str) -> Any:
        try:
            return float(text)
        except ValueError:
            return text.strip()

    return tuple(map(value, label_parts(label)))


def curves_of(fits: FittedMany, labels: Iterable[Any]) -> Any:
    """The position of each label's curve, or -1.

    One table may hold the plate 1.0 as text and another as a number, so a label that matches
    none by its text may match the only one of its value.
    """
    by_text = {tuple(label_parts(label)): i for i, label in enumerate(fits.groups)}
    values = list(map(_by_value, fits.groups))
    counts = Counter(values)
    by_value = {value: i for i, value in enumerate(values) if counts[value] == 1}

    def curve(label: Any) -> int:
        if label is None:
            return -1
        parts = label if isinstance(label, tuple) else (label,)
        if counts[_by_value(label)] > 1 and not all(isinstance(part, str) for part in parts):
            alike = ("/".join(text) for text, i in by_text.items() if values[i] == _by_value(label))
            raise SymfitError(
                f"The samples' groups are numbers, which cannot tell {' from '.join(alike)}. "
                "Begin those labels with a letter."
            )
        return by_text.get(tuple(label_parts(label)), by_value.get(_by_value(label), -1))

    return np.array(list(map(curve, labels)), dtype=np.int64)


def shares_of(fits: FittedMany, curves: Any) -> Iterator[Share]:
    """`curves` holds each sample's. Those with none, or with one that failed, are in no share."""
    order = curves.argsort(kind="stable")
    firsts = curves[order].searchsorted(np.arange(len(fits) + 1))
    for curve in np.flatnonzero((np.diff(firsts) > 0) & (fits.status != "failed")).tolist():
        yield Fitted(*fits.one(curve)), order[firsts[curve] : firsts[curve + 1]]


def read_shares(
    shares: Iterable[Share], part: int, values: Floats, level: float, bands: Sequence[int] = BOTH
) -> Unknowns:
    figures = np.full((5, len(values)), np.nan)
    codes = np.where(np.isnan(values), MISSING, NO_CURVE).astype(np.int8)
    for fit, places in shares:
        figures[:, places], codes[places] = read_off(
            parts_of(fit)[part], values[places], level, bands
        )
    return unknowns_of(figures, codes)


def read_by_group(
    fits: FittedMany, part: int, given: Any, groups: Sequence[Any], level: float
) -> Unknowns:
    values = as_values(given)
    labels = groups.tolist() if hasattr(groups, "tolist") else groups
    if (
        values.ndim != 1
        or not isinstance(labels, list | tuple | range)
        or len(labels) != len(values)
    ):
        raise SymfitError("Give a list of values, and a list as long with the group of each.")
    labels = [tuple(label) if isinstance(label, list) else label for label in labels]
    distinct = list(dict.fromkeys(labels))
    curves = dict(zip(distinct, curves_of(fits, distinct).tolist()))
    own = np.fromiter(map(curves.__getitem__, labels), np.int64, len(values))
    return read_shares(shares_of(fits, own), part, values, level)
