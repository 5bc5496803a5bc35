"""Open a saved fit. The file is only data: nothing in it is evaluated, or trusted as a size."""

from __future__ import annotations

import json
import math
import os
import sys
from contextlib import nullcontext
from dataclasses import replace
from os.path import expanduser
from pathlib import Path
from typing import Any

import numpy as np

from symfit.api.fits import Fits
from symfit.api.loading import bare, figures
from symfit.api.loading.fields import Damage, Fields
from symfit.api.loading.results import (
    BareFits,
    BareResult,
    Loaded,
    LoadedFits,
    LoadedResult,
    Recalled,
)
from symfit.api.loading.setting import Setting, saved_setting
from symfit.api.result import Result
from symfit.engine import tasks
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError, either
from symfit.inference.estimate import Estimate
from symfit.report.record import FORMAT
from symfit.report.saved import VERSION
from symfit.solve.judge import STATUS_OF, Rulings
from symfit.solve.many import Solutions
from symfit.solve.single import History, Solution
from symfit.solve.verdict import Verdict

_SAVE = either(python="result.save(path)", command="--save")
_STATUSES = STATUS_OF.tolist()
# A record opens with a brace within so many bytes. A large table need not be read to tell.
_OPENING = 256
_MOST_AXES = 32  # of an array, as NumPy has it


def load(path: str | os.PathLike[str]) -> Result | Fits:
    """The fit, or the batch, that `save` wrote. A record from `--json` gives what it can."""
    if not isinstance(path, str | os.PathLike):
        raise SymfitError(f"load takes the path of a saved fit, not {type(path).__name__}.")
    head, paths = _record_in(path), (Path("/dev/stdin" if path == "-" else path).expanduser(),)
    try:
        _check_versions(head, path)
        return _batch(head, paths) if "groups" in head.values else _one(head, paths)
    except Damage as damage:
        raise SymfitError(f"{path} is damaged: {damage}. {bare.ADVICE}") from None


def _record_in(path: str | os.PathLike[str]) -> Fields:
    foreign = SymfitError(f"{path} is not a saved fit. Give a file that {_SAVE} wrote.")
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(expanduser(path), "rb") as file:
            if b"{" not in (opening := file.read(_OPENING)):
                raise foreign
            content = opening + file.read()
    except OSError as error:
        raise SymfitError(f"Cannot read {path}: {error.strerror}. Check its path.") from None
    try:
        values = json.loads(content)
    except (ValueError, RecursionError) as error:
        line = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise SymfitError(f"{path} is damaged: its JSON breaks off{line}. {bare.ADVICE}") from None
    if not (isinstance(values, dict) and values.keys() & {"format", "saved"}):
        raise foreign
    return Fields(values)


def _check_versions(head: Fields, path: str | os.PathLike[str]) -> None:
    is_newer = head.count("format", least=1) > FORMAT
    if is_newer or (head.has("saved") and head.child("saved").count("version", least=1) > VERSION):
        raise SymfitError(
            f"{path} is in a newer format than this symfit reads. Upgrade symfit to open it."
        )


class _Reader:
    """Turns the records of a file's curves into estimates."""

    def __init__(self, head: Fields, records: list[Fields], paths: tuple[Path, ...]) -> None:
        self.is_bare = not (head.has("saved") or records[0].has("estimate"))
        self.records = records
        first = min(records, key=lambda each: each.values.get("status") == "failed")
        try:
            read = bare.bare_setting if self.is_bare else saved_setting
            self.setting: Setting = read(head, first, paths)
        except bare.Unsupported:
            raise
        except SymfitError as error:  # from the parser, or from options that do not go together
            raise Damage(f"its model cannot be used. {error.message.removesuffix('.')}") from None
        problem, saved = self.setting.problem, head.optional("saved")
        self.basis = figures.basis_in(saved, problem)
        if problem.is_centred and not self.basis:
            self.setting = self.setting._replace(problem=replace(problem, may_centre=False))
        # Without the centred form that it was fitted in, a curve may be lost to rounding.
        is_whole = not self.is_bare and (self.basis or not saved.has("basis"))
        self.kind = LoadedResult if is_whole else BareResult
        self.text, columns = first.text("model"), self.setting.problem.engine.columns
        self.outcome = Outcome.failed((len(records),), columns, tasks.ESTIMATE)

    def curves(self, shared: tuple[str, ...], joint_sse: float | None) -> list[Loaded]:
        if not set(shared) <= set(self.setting.problem.equation.parameters):
            raise Damage("shared should list parameters of its model")
        problem, labels = self.setting[:2]
        found = []
        for curve, record in enumerate(self.records):
            solution, dropped = self._solution(record, self.outcome[curve]), record.count("dropped")
            ranking = figures.ranking_in(record)
            estimate = Estimate(problem, solution, labels, dropped, joint_sse, shared, ranking)
            found.append(Loaded(estimate, self._recalled(record)))
        return found

    def _solution(self, record: Fields, outcome: Outcome) -> Solution:
        problem, sample = self.setting.problem, None
        status = record.choice("status", dict.fromkeys(_STATUSES))
        verdict = Verdict(status, record.texts("warnings"))
        if record.text("model") != self.text:
            record.refuse("model", "the same for all groups")
        if verdict.status == "failed":
            outcome.rows = record.count("n")
            return Solution(outcome, verdict, sample=figures.no_rows(problem))
        figures.fill_from_record(outcome, record, problem.equation)
        if self.is_bare:
            bare.fill_from_covariance(outcome, record, self.setting)
        else:
            figures.fill_from_estimate(outcome, record, self.setting, self.basis)
            if problem.noise.is_given_by_row:
                sample = figures.noise_rows(record.child("estimate"), problem)
        is_descent = record.has("learning_rate")
        history = History(record.number("learning_rate"), [], [], []) if is_descent else None
        return Solution(outcome, verdict, sample=sample, history=history)

    def _recalled(self, record: Fields) -> Recalled:
        estimate, problem = record.optional("estimate"), self.setting.problem
        others = record.children("equivalent") if record.has("equivalent") else []
        return Recalled(
            record.texts("notes"),
            self.setting.notes,
            [other.by_name(problem.equation.parameters).tolist() for other in others],
            estimate.text("doubt") if estimate.has("doubt") else None,
            estimate.number("saturated") if estimate.has("saturated") else math.nan,
            self.is_bare and bare.lacks_scatter(record, problem.noise),
        )


def _one(head: Fields, paths: tuple[Path, ...]) -> Result:
    if not head.values.keys() & {"status", "params", "saved"}:
        raise SymfitError(f"This record holds a formula but no fit. Fit it to data, with {_SAVE}.")
    reader, saved = _Reader(head, [head], paths), head.optional("saved")
    shared = saved.optional_texts("shared")
    (curve,) = reader.curves(shared, saved.size("joint_sse") if shared else None)
    return reader.kind(*curve)


def _label(record: Fields, count: int) -> Any:
    """Of a group that so many columns name."""
    key = "label" if record.has("label") else "group"
    parts = record.entries(key, count) if count > 1 else [record.values.get(key)]
    for part in parts:
        if not isinstance(part, int | float):
            Fields({key: part}, record.path).text(key)
    return tuple(parts) if count > 1 else parts[0]


def _shape(saved: Fields, count: int) -> tuple[int, ...]:
    if not saved.has("shape"):
        return (count,)
    shape = saved.counts("shape", len(saved.entries("shape"))).tolist()
    if math.prod(shape) != count or not 1 <= len(shape) < _MOST_AXES:
        saved.refuse("shape", f"that of its {count:,} groups")
    return tuple(shape)


def _batch(head: Fields, paths: tuple[Path, ...]) -> Fits:
    if not (records := head.children("groups")):
        head.refuse("groups", "a list of fits")
    reader, shared, count = _Reader(head, records, paths), head.texts("shared"), len(records)
    curves = reader.curves(shared, head.size("sse") if shared else None)
    problem, labels = reader.setting[:2]
    names: Any = [_label(record, len(labels.binding.by)) for record in records]
    troubles = np.array([_STATUSES.index(record.values["status"]) for record in records])
    dropped = np.array([curve.estimate.dropped for curve in curves])
    solutions = Solutions(
        labels=names if labels.binding.by else range(count),
        sizes=reader.outcome.rows.astype(np.int64),
        dropped=dropped,
        unlabelled=max(head.count("dropped") - int(dropped.sum()), 0),
        firsts=np.array([0, count]),
        outcome=reader.outcome,
        rulings=Rulings(
            troubles, np.zeros(reader.outcome.params.shape, bool), np.zeros(count, bool)
        ),
        is_shared=np.isin(problem.equation.parameters, shared),
        joint=None,
    )
    shape = _shape(head.optional("saved"), count)
    kind = BareFits if reader.kind is BareResult else LoadedFits
    notes = head.optional_texts("notes")
    return kind(reader.kind, curves, solutions, shape, head.texts("warnings"), notes)
