"""What `compare` returns: the ranking of fits, or of batches by group and together."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from symfit.api.fits import Fits
from symfit.api.result import Result
from symfit.data.selection.headers import shown
from symfit.errors import SymfitError, option
from symfit.inference.choice import nesting, ranking
from symfit.report import record
from symfit.report.targets import Target
from symfit.report.words import html
from symfit.report.words.differences import label
from symfit.report.words.layout import Rows, aligned, indented, joined, the_rest, wrapped
from symfit.report.words.numbers import general, statistic
from symfit.report.words.printable import printable
from symfit.report.words.ranking import HOW_TO_READ, behind, of_formulas
from symfit.wording import plural

_SHOWN = 50


class Comparison:
    """`results` are in the order given, and `ranked` from the lowest AICc."""

    def __init__(self, results: Sequence[Result], is_nested: nesting.Nesting | None = None) -> None:
        ranking.check_comparable(results)
        self.results = list(results)
        self.standings = ranking.standings([results])
        self._order = ranking.best_first(self.standings)
        self.ranked = [results[k] for k in self._order]
        self.best = self.ranked[0]
        self.pairs = nesting.neighbours(results, is_nested or self._is_nested)
        self.f_tests = [ranking.f_test(results[s], results[f]) for s, f in self.pairs]

    def _is_nested(self, simple: int, full: int) -> bool:
        return nesting.is_nested(self.results[simple], self.results[full])

    def predict(self, /, *values: Any, **named: Any) -> list[Any]:
        """Each formula's `predict`, in the order of `results`. Each takes the names that it has."""
        return [
            r.predict(*values, **{n: v for n, v in named.items() if n in r.equation.variables})
            for r in self.results
        ]

    def _entries(self) -> list[dict[str, Any]]:
        return [
            self.standings[k] | {"status": fit.status, "params": fit.params, "stderr": fit.stderr}
            for k, fit in zip(self._order, self.ranked)
        ]

    def to_dict(self) -> dict[str, Any]:
        tests = [test.fields for test in self.f_tests]
        return record.plain({"ranking": self._entries(), "f_tests": tests})

    def plot(
        self,
        path: Target | None = None,
        level: float = 0.95,
        predict: Any = None,
        *,
        ax: Any = None,
        **look: Any,
    ) -> Any:
        """Draw every formula's curve through the data. It takes the options of `Result.plot`."""
        from symfit.report.plot import plot_rivals
        from symfit.report.scenes.look import look_of
        from symfit.report.scenes.panels import ranked_rivals

        rivals = ranked_rivals([(each, each.findings(level, predict)) for each in self.results])
        return plot_rivals(rivals, path, look_of(**look), ax)

    def _verdicts(self) -> list[str]:
        place = [f"#{self.ranked.index(result) + 1}" for result in self.results]
        return [
            f"{place[simple]} is nested in {place[full]}: "
            f"{statistic(test.f, test.df)}, p = {general(test.p, 2)}."
            for (simple, full), test in zip(self.pairs, self.f_tests)
        ]

    def __str__(self) -> str:
        lines = indented(aligned(of_formulas(self._entries(), self.best.noise), "<>>>><"))
        lines += [line for verdict in self._verdicts() for line in wrapped(verdict, "  ")]
        return printable("\n".join([f"Comparison {HOW_TO_READ}", *lines]))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        table = html.table(of_formulas(self._entries(), self.best.noise))
        return f"<div>{table}{html.paragraphs(self._verdicts())}</div>"


class GroupComparison:
    """`results` holds each formula's `Fits` in the order given, and `ranked` from the lowest AICc.

    Separate fits have a `Comparison` for each group in `by_group`, or None where a formula failed,
    and are ranked by the sum over groups. Shared fits are ranked and tested as wholes.
    """

    def __init__(self, results: Sequence[Fits]) -> None:
        self.results, self._fits = list(results), [fits.unedited() for fits in results]
        self.groups = self._fits[0].groups
        places = [{group: i for i, group in enumerate(fits.groups)} for fits in self._fits]
        if any(own.keys() != places[0].keys() for own in places):
            raise SymfitError("These fits are not of the same groups. Pass formulas and data.")
        self._curves = np.array([[own[group] for own in places] for group in self.groups])
        statuses = [fits.status[curves] for fits, curves in zip(self._fits, self._curves.T)]
        self._has_failed = np.array(statuses) == "failed"
        is_joint = any(fits.shared for fits in results)
        self._whole = self._as_wholes() if is_joint else None
        self.by_group = [] if is_joint else self._by_group()
        self.f_tests = self._whole.f_tests if self._whole else []
        self._counted = self._cases()
        self._entries = self._standings()
        self._order = ranking.best_first(self._entries)
        self._ranking = [self._entries[k] for k in self._order]
        self.ranked = [self.results[k] for k in self._order]
        self.best = self.ranked[0]

    def _as_wholes(self) -> Comparison:
        for fits, has_failed in zip(self._fits, self._has_failed):
            if (has_failed < self._has_failed.any(axis=0)).any() or has_failed.all():
                curve = self._fits[0].title(int(self._has_failed.any(axis=0).argmax()))
                raise SymfitError(
                    f"Not every formula can be fitted to {curve}, so their errors are of "
                    f"different rows. Leave that group out with {option('where')}."
                )
            if fits.problem.levels > 1 and not fits.shared:
                raise SymfitError(
                    f"{fits.equation.text} shares nothing, so its noise levels are not those of "
                    f"the others. Name one of its parameters in {option('shared')}."
                )

        def is_nested(simple: int, full: int) -> bool:
            pairs = self._curves[:, [simple, full]].tolist()
            return nesting.is_jointly_nested(self._fits[simple], self._fits[full], pairs)

        wholes = [Result(nesting.as_one(fits)) for fits in self._fits]
        if wholes[0].noise.name:
            saturated = sum(fit.saturated for fit in self._fits[0] if fit.status != "failed")
            for whole in wholes:
                whole.saturated = saturated
        return Comparison(wholes, is_nested)

    def _by_group(self) -> list[Comparison | None]:
        own: list[Result] = []

        @cache  # the first group in which both converge decides for all
        def is_nested(simple: int, full: int) -> bool:
            return nesting.is_nested(own[simple], own[full])

        found: list[Comparison | None] = []
        for curves, has_failed in zip(self._curves.tolist(), self._has_failed.any(axis=0)):
            own[:] = [] if has_failed else map(Fits.__getitem__, self._fits, curves)
            found.append(Comparison(own, is_nested) if own else None)
        return found

    def _cases(self) -> list[Comparison]:
        """A group with too few rows for one formula's AICc counts for none of them."""
        each = [self._whole] if self._whole else [own for own in self.by_group if own]
        if not each:
            raise SymfitError("There is no group to which every formula can be fitted.")
        return [c for c in each if all(math.isfinite(s["aicc"]) for s in c.standings)] or each

    def _standings(self) -> list[dict[str, Any]]:
        entries = ranking.standings([case.results for case in self._counted])
        for k, (entry, fits) in enumerate(zip(entries, self._fits)):
            wins = sum(case.best is case.results[k] for case in self._counted)
            entry |= {"shared": fits.shared} if self._whole else {"best_in": wins}
        return entries

    def to_dict(self) -> dict[str, Any]:
        groups = [
            {"group": label(group)} | (own.to_dict() if own else {"ranking": [], "f_tests": []})
            for group, own in zip(self.groups, self.by_group)
        ]
        tests = [test.fields for test in self.f_tests]
        whole = record.plain({"ranking": self._ranking, "f_tests": tests})
        return whole | ({"groups": groups} if groups else {})

    def write(
        self,
        path: Target,
        derive: Sequence[str] | str = (),
        profile: bool = False,
        level: float = 0.95,
    ) -> None:
        """As `Fits.write`, for each formula from the best. `derive` and `profile` ask the first."""
        from symfit.report.tables.export import by_formula, with_figures, write_table

        tables = {}
        for k in self._order:
            fits = self.results[k]
            deltas = np.full(len(self.groups), self._entries[k]["delta_aicc"])
            for curve, own in zip(self._curves[:, k], self.by_group):
                deltas[curve] = own.standings[k]["delta_aicc"] if own else np.nan
            table = fits.to_arrow() if k else fits.to_arrow(derive, profile, level)
            tables[fits.equation.text] = with_figures(table, "delta_aicc", deltas)
        write_table(path, self.best.labels.paths, by_formula(tables, len(self.best.group_headers)))

    def plot(
        self, path: Target | None = None, level: float = 0.95, *, ax: Any = None, **look: Any
    ) -> Any:
        """Draw every formula in each group's panel. It takes the options of `Fits.plot`."""
        from symfit.report.plot import plot_many
        from symfit.report.scenes.look import look_of
        from symfit.report.scenes.multiples import batch_of

        return plot_many(batch_of(self.results, level), path, look_of(**look), ax)

    def _group_table(self, most: int | None) -> Rows:
        fits, number = self._fits[0], {k: f"#{i}" for i, k in enumerate(self._order, 1)}
        listed = self.by_group[:most]
        pairs = list(dict.fromkeys(pair for own in listed if own for pair in own.pairs))
        rows = [[*map(shown, fits.group_headers), "Best", *(f"ΔAICc {n}" for n in number.values())]]
        rows[0] += [f"p {number[simple]} in {number[full]}" for simple, full in pairs]
        for curve, own in enumerate(listed):
            cells = ["failed", *[""] * (len(number) + len(pairs))]
            if own:
                p = {pair: general(test.p, 2) for pair, test in zip(own.pairs, own.f_tests)}
                cells = [number[own.results.index(own.best)]]
                cells += [behind(own.standings[k]["delta_aicc"]) for k in number]
                cells += [p.get(pair, "") for pair in pairs]
            rows.append([*fits.group_cells(curve), *cells])
        return rows

    def report(self, most: int | None = _SHOWN) -> str:
        if self._whole:
            return str(self._whole)
        title = f"Comparison, summed over {plural(len(self._counted), 'group')} (lower is better)"
        totals = aligned(of_formulas(self._ranking, self.best.noise), "<>>>>><")
        sides = "<" * (len(self._fits[0].group_headers) + 1) + ">"
        table = aligned(self._group_table(most), sides) + the_rest(len(self.groups), most)
        return joined([[title, *indented(totals)], indented(table)])

    def __str__(self) -> str:
        return printable(self.report())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        if self._whole:
            return self._whole._repr_html_()
        totals = html.table(of_formulas(self._ranking, self.best.noise))
        return f"<div>{totals}{html.table(self._group_table(_SHOWN))}</div>"
