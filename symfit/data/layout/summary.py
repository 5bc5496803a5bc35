"""Recognise a row that sums up those above it: by its label, or by its label and its numbers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from itertools import chain

import numpy as np

from symfit.data.table import Floats

FEWEST_ROWS = 4  # with fewer, a row of data is too often their mean or their sum by chance
_HELD_VALUES = 8 << 20  # the median needs every value at once

# Nothing else is called this.
_CERTAIN = """
total totals totale totales totaal totalt totali totais subtotal grandtotal sum summe summa somme
suma soma somma gesamt insgesamt gesamtsumme ogółem razem celkem összesen yhteensä toplam итого
всего сумма σύνολο 合计 总计 小计 合計 總計 小計 총계 합계 المجموع
mean means average averages mittelwert durchschnitt moyenne promedio média gemiddelde średnia průměr
átlag keskiarvo medelvärde gennemsnit gjennomsnitt ortalama среднее 平均 平均值 平均値 均值 평균
median médiane mediana mediaan медиана 中位数 中央値
stdev stddev stdevp stdevs standarddeviation standardabweichung stabw écarttype ecarttype
desviaciónestándar desviacióntípica desviopadrão deviazionestandard standaarddeviatie
标准差 标准偏差 標準偏差 표준편차 stderr stderror standarderror standardfehler erreurtype
标准误 標準誤差 variance varianz varianza variância дисперсия 方差 分散 coefficientofvariation
"""
# Among labels like them, SD is South Dakota and ALL a leukaemia.
_LIKELY = "avg ave sd sem cv rsd all alle overall tous todos tutti 全部 全体"
# Also what controls and standards are called.
_POSSIBLE = """
av med std se var min max minimum maximum minimo maximo range count n anzahl mw media moy
最大值 最小值 最大値 最小値 макс мин
"""


@cache
def _labels(words: str) -> frozenset[str]:
    return frozenset(words.split())


def _bare(label: str) -> str:
    """`Std. Dev. (n=6):` as stddev. Digits stay, so that Std1 is not Std."""
    return re.sub(r"\(.*\)$|[\W_]", "", label.casefold().rstrip(":. "))


def is_certain_label(label: str) -> bool:
    return _bare(label) in _labels(_CERTAIN)


def is_likely_label(label: str) -> bool:
    return _bare(label) in _labels(_LIKELY)


def is_summary_label(label: str) -> bool:
    return is_certain_label(label) or is_likely_label(label) or _bare(label) in _labels(_POSSIBLE)


def starts_as_summary(label: str) -> bool:
    """`Total sales`, which may also be a firm's name."""
    return any(map(is_certain_label, label.split()))


_TRAITS: tuple[Callable[[str], object], ...] = (
    bool,
    lambda label: re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "0", label)),  # S12 is a0
    lambda label: re.search(r"\d", label) is None,
    lambda label: len(re.sub(r"\d+", "0", label)),
    lambda label: label[:3] if label[:3].isalpha() else None,
    str.isupper,
    str.islower,
)


def breaks_pattern(label: str, above: Sequence[str]) -> bool:
    """Whether the labels above all have something in common that this one lacks."""
    counts = Counter(above)
    if label in counts or not counts:
        return False
    are_groups = min(counts.values()) > 1
    return are_groups or looks_unlike(label, counts)


def looks_unlike(label: str, above: Collection[str]) -> bool:
    shared = ((trait, set(map(trait, above))) for trait in _TRAITS)
    return any(len(own) == 1 and trait(label) not in own for trait, own in shared)


def statistics(chunks: Iterable[list[Floats]]) -> dict[str, list[Floats]]:
    """Each statistic that a spreadsheet might put below these columns."""
    blocks = (block for block in map(np.array, chunks) if block.size)
    first = next(blocks, None)
    if first is None:
        return {}
    origin = np.nan_to_num(first[:, 0])  # or the variance of timestamps would lose its digits
    sums, low, high = np.zeros((3, len(first))), first[:, 0], first[:, 0]
    held: list[Floats] = []
    for block in chain([first], blocks):
        shifted = block - origin[:, None]
        sums += [np.nansum(term, axis=1) for term in (~np.isnan(block), shifted, shifted**2)]
        low = np.fmin(low, np.fmin.reduce(block, axis=1))
        high = np.fmax(high, np.fmax.reduce(block, axis=1))
        held = [*held, block] if sums[0].sum() <= _HELD_VALUES else []
    count = np.where(sums[0] >= FEWEST_ROWS, sums[0], np.nan)
    mean = origin + sums[1] / count
    found = {"total": [count * mean], "centre": [mean], "spread": []}
    found["extreme"] = [own + 0 * count for own in (count, low, high, high - low)]
    for freedom in count - 1, count:
        variance = np.maximum(sums[2] - sums[1] ** 2 / count, 0) / freedom
        deviation = np.sqrt(variance)
        found["spread"] += [variance, deviation, deviation / np.sqrt(count)]
        found["spread"] += [deviation / mean, 100 * deviation / mean]
    if held and not np.isnan(count).any():
        found["centre"].append(np.nanmedian(np.hstack(held), axis=1))
    return found


def is_one_statistic(
    label: str, cells: Sequence[str], numbers: Floats, found: dict[str, list[Floats]], may_tie: bool
) -> bool:
    """Whether all of a row's numbers are the same statistic, to the digits that they show."""
    sorts = set(found)
    if (may_tie or len(cells) == 1) and not is_summary_label(label):
        sorts -= {"extreme"}  # to be as large as the largest is then no more than a tie
    if not label:
        sorts &= {"total"}  # any row may lack its label
    slack = np.array(list(map(_rounding, cells, numbers))) + 1e-9 * np.abs(numbers)
    return any(np.all(np.abs(numbers - one) <= slack) for sort in sorts for one in found[sort])


def _rounding(cell: str, number: float) -> float:
    """Half of the last digit. A lone digit must be exact: 8 is too easily near the mean."""
    digits = re.sub(r"\D", "", re.split(r"(?<=\d)[eEdD]", cell)[0]).lstrip("0")
    is_whole = not re.search(r"[.,]", cell)
    if not digits or (len(digits) == 1 and is_whole):
        return 0.0
    return 0.5 * abs(number) / float(digits)
