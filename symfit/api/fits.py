"""What `fit_many` returns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from symfit.api.inputs import shared_names
from symfit.api.result import Path, Result
from symfit.data.rows.cluster import ClusterGroups
from symfit.data.rows.given_curves import TableCurves, row_of
from symfit.data.selection.labels import label_parts
from symfit.data.table import Floats
from symfit.errors import SymfitError, spelled
from symfit.formula.language.derivation import derivations
from symfit.inference.batch import curves as many_curves
from symfit.inference.batch.fitted_many import FittedMany
from symfit.inference.derived.values import Derived, derive, last
from symfit.inference.fitted import Interval, checked_level
from symfit.inference.inversion.invert import place_of
from symfit.inference.prediction import as_stated
from symfit.inference.rowwise import ByRow
from symfit.lazy import lazy
from symfit.report import record
from symfit.report.findings import Findings
from symfit.report.tables.curves import curve_columns, write_curves
from symfit.report.words import differences, layout, many, responses, text
from symfit.report.words.printable import printable

if TYPE_CHECKING:
    from symfit.inference.batch.differences import GroupTest
    from symfit.inference.inversion.unknowns import Unknowns

_SHOWN = 50


class Fits(FittedMany):
    def __getitem__(self, curve: int | tuple[int, ...]) -> Result:
        """One curve's full result, by its position; in a cube, also by its place in the maps."""
        if isinstance(curve, tuple):
            if len(curve) != len(self.shape):
                raise IndexError(f"The maps have the shape {self.shape}. Index each axis.")
            place = [range(size)[index] for size, index in zip(self.shape, curve)]
            curve = int(np.ravel_multi_index(place, self.shape))
        return self._result(range(len(self))[curve])

    def _result(self, curve: int) -> Result:
        result, groups = Result(*self.one(curve)), self._groups
        if groups.arrays:
            result.given = row_of(groups.arrays, groups.reading, groups.origins, curve)
        else:
            result.given = partial(self._table_curves.of, curve)
        return result

    @lazy
    def _table_curves(self) -> TableCurves:
        groups, is_remote = self._groups, isinstance(self._groups, ClusterGroups)
        return TableCurves(groups.reading, groups.origins, self._solutions.labels, is_remote)

    def __iter__(self) -> Iterator[Result]:
        return map(self.__getitem__, range(len(self)))

    @property
    def notes(self) -> list[str]:
        """What speaks against the noise in more groups than chance explains, from a sample."""
        from symfit.inference.batch.adequacy import batch_notes

        at_hand, firsts = len(self), self._solutions.firsts
        if isinstance(self._groups, ClusterGroups):  # whose rows come a whole part at a time
            at_hand = int(firsts[firsts > 0][0])
        return list(map(spelled, batch_notes(self, at_hand)))

    def predict(self, /, *values: Any, **named: Any) -> Any:
        """As `Result.predict`, with the curves along the first axes.

        All take the same values; or each its own, from an array with those axes and one more.
        """
        arrays = self[0].as_arrays(values, named)
        if is_own := bool(arrays) and arrays[0].shape[:-1] == self.shape:
            arrays = [array.reshape(len(self), -1) for array in arrays]
        return as_stated(self.equation, list(map(self.mapped, self._drawn(arrays, is_own))))

    def _drawn(self, arrays: list[Floats], is_own: bool) -> list[Floats]:
        return many_curves.at_points(self, arrays, is_own)

    @property
    def fitted(self) -> Any:
        """As `Result.fitted`, in the shape of `y`, or for each row of the whole table."""
        return self._by_row.fitted

    @property
    def residuals(self) -> Any:
        return self._by_row.residuals

    @lazy
    def _by_row(self) -> ByRow:
        return many_curves.by_row(self, self._groups, self._table_curves)

    def derive(self, formula: str, level: float = 0.95) -> Derived:
        """As `Result.derive`, with an array for each figure."""
        return self.mapped(last(self._derived(formula, level), formula))

    @property
    def derived(self) -> dict[str, Derived]:
        """The model's definitions that hold no variable."""
        return self.mapped(self._derived(()))

    def _derived(self, formulas: Sequence[str] | str, level: float = 0.95) -> dict[str, Derived]:
        if not (wanted := derivations(self.equation, formulas)):
            return {}
        is_converged = self.unedited().status == "converged"
        return derive(self.problem, self.outcome, is_converged, wanted, level)

    def test(self, parameter: str, level: float = 0.95) -> GroupTest:
        """Does a parameter differ between groups? The answer has `f`, `p` and `differences`."""
        from symfit.inference.batch.differences import difference_test

        return difference_test(self.unedited(), parameter, level)

    def _tests(self, names: Sequence[str] | str, level: float) -> list[GroupTest]:
        return [self.test(name, level) for name in dict.fromkeys(shared_names(names))]

    def profile(self, level: float = 0.95) -> dict[str, Interval]:
        """As `Result.profile`, with an array for each end. Shared fits are profiled jointly."""
        from symfit.inference.batch.profiles import profile_ends

        if (level := checked_level(level)) not in self._profiles:
            self._profiles[level] = profile_ends(self.unedited(), level)
        ends = self._profiles[level].transpose(1, 2, 0).copy().reshape(-1, 2, *self.shape)
        return {name: Interval(*pair) for name, pair in zip(self.equation.parameters, ends)}

    def invert(
        self, values: Any, groups: Any, level: float = 0.95, response: str | None = None
    ) -> Unknowns:
        """As `Result.invert` of an array. `groups` holds the label of each value's own curve."""
        from symfit.inference.batch.samples import read_by_group

        part = place_of(self.equation, response)
        return read_by_group(self.unedited(), part, values, groups, checked_level(level))

    def findings(self, profile: bool = False, **asked: Any) -> Iterator[tuple[Result, Findings]]:
        """Each curve's result, and what `Result.findings` gives for it."""
        ends = self.unedited().profile(asked.get("level", 0.95)) if profile else {}
        for i, result in enumerate(self):
            own = {n: Interval(float(low[i]), float(high[i])) for n, (low, high) in ends.items()}
            yield result, result.findings(**asked)._replace(profile=own or None)

    def to_arrow(
        self, derive: Sequence[str] | str = (), profile: bool = False, level: float = 0.95
    ) -> Any:
        """A PyArrow table with one row a curve."""
        from symfit.report.tables.export import curve_table

        return curve_table(self._columns(derive, profile, level))

    def _columns(self, derive: Sequence[str] | str, profile: bool, level: float) -> dict[str, Any]:
        fits = self.unedited()
        return curve_columns(fits, self._derived(derive), fits.profile(level) if profile else {})

    def to_pandas(self, *asked: Any, **named: Any) -> Any:
        """The table of `to_arrow` as a data frame. A cube's has the places in its maps as index."""
        try:
            import pandas
        except ImportError:
            raise SymfitError("to_pandas() needs pandas. Install it, or use to_arrow().") from None
        frame = self.to_arrow(*asked, **named).to_pandas()
        if self.shape[1:]:
            frame.index = pandas.MultiIndex.from_product(list(map(range, self.shape)))
        return frame

    def save(self, path: Path, **asked: Any) -> None:
        """As `Result.save`, for all the curves."""
        from symfit.report.saved import write_many

        write_many(self, self, self.to_dict(**asked), path)

    def to_dict(self, test: Sequence[str] | str = (), **asked: Any) -> dict[str, Any]:
        """The command's JSON record. It takes what `Result.to_dict` does, and names to test."""
        tests = {
            t.parameter: differences.fields(t) for t in self._tests(test, asked.get("level", 0.95))
        }
        is_listed = isinstance(self.by, tuple)
        groups, each = [], zip(self.findings(**asked), self.equivalents_by_curve())
        for label, ((result, findings), others) in zip(self.unedited().groups, each):
            result.other_sets = others  # found for all at once, which is many times quicker
            group = label_parts(label) if is_listed else str(label)
            groups.append({"group": group} | record.record(result, findings))
        head = {
            "format": record.FORMAT,
            "by": record.plain(self.by),
            "shared": self.shared,
            "warnings": self.warnings,
            "notes": self.notes,
            "dropped": self.total_dropped,
            "left_out": self.left_out,
        }
        head |= {"tests": tests} if tests else {}
        return head | {"sse": record.plain(self.total_sse), "groups": groups}

    def write(
        self,
        path: Path,
        derive: Sequence[str] | str = (),
        profile: bool = False,
        level: float = 0.95,
    ) -> None:
        """Write one row a curve, as CSV, Parquet or .xlsx."""
        write_curves(self.unedited(), self._columns(derive, profile, level), path)

    def plot(
        self,
        path: Path | None = None,
        level: float = 0.95,
        states: bool = False,
        *,
        ax: Any = None,
        **look: Any,
    ) -> Any:
        """Draw the curves side by side, or with `overlay` in one panel. Returns the figure.

        It takes the options of `Result.plot`. A PDF has pages for all the curves.
        """
        from symfit.report.plot import plot_many
        from symfit.report.scenes.look import look_of
        from symfit.report.scenes.multiples import batch_of

        return plot_many(batch_of([self], level, states), path, look_of(**look), ax)

    def report(
        self,
        most: int | None = _SHOWN,
        derive: Sequence[str] | str = (),
        test: Sequence[str] | str = (),
        level: float = 0.95,
    ) -> str:
        others = text.equivalent_lines(self._equivalents())
        place = int((self.unedited().status == "converged").argmax())
        table = many.report(
            self.unedited(), self[place], place, most, self._derived(derive), self.notes
        )
        tests = (differences.lines(each, most) for each in self._tests(test, level))
        return layout.joined([[table], others, *tests])

    def _equivalents(self) -> list[str]:
        """The first curve that converged stands for all."""
        fits = self.unedited()
        curve = int((fits.status == "converged").argmax())
        sentences = text.equivalents(self[curve])
        if not sentences:
            return []
        label = fits.title(curve)
        return [f"The formula has more than one solution. For {label}, as an example:", *sentences]

    def __str__(self) -> str:
        return printable(self.report())

    def __repr__(self) -> str:
        converged = int((self.unedited().status == "converged").sum())
        return f"<Fits {self.equation.text}: {converged:,} of {len(self):,} converged>"

    def _repr_html_(self) -> str:
        from symfit.report.words import html

        fits = self.unedited()
        more = [f"… and {len(self) - _SHOWN:,} more."] * (len(self) > _SHOWN)
        shared = [f"Shared: {name} = {value}" for name, value in many.shared_table(fits)]
        remarks = [*self.warnings, *self.notes, *shared, *self._equivalents()]
        head = html.paragraphs([str(self.equation), *remarks])
        table = html.table(many.group_table(fits, _SHOWN, fits.derived)) + html.paragraphs(more)
        return f"<div>{head}{table}{html.table(responses.of_groups(fits))}</div>"
