"""Run the command: check what was asked, fit, write the files, and print."""

from __future__ import annotations

import json
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import symfit
from symfit.cli import pictures, rivals, terminal
from symfit.cli.arguments import (
    file_options,
    fit_options,
    inverted_values,
    listed,
    model_text,
    parse_arguments,
    take_sample_file,
)
from symfit.cli.points import prediction_points
from symfit.data.sources import open_table
from symfit.data.table import ReadOptions
from symfit.errors import FitWarning, SymfitError, spelling_for_command
from symfit.files import check_output
from symfit.formula.distance import own_distance
from symfit.formula.equation import Equation
from symfit.formula.language.parse import parse
from symfit.inference.fitted import checked_level
from symfit.noise import choose_noise
from symfit.report import record
from symfit.report.targets import SUFFIXES, check_module_name, is_c, suffix_of
from symfit.report.words import layout, text

_WITHOUT_DATA = ("model", "emit", "explain", "latex", "variables", "json", "method", "noise")
_CONFLICTS = {"by": ("emit", "trace", "learning_rate"), "test": ("robust",)}


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


def _check_formulas(arguments: Namespace) -> None:
    try:
        for formula in (arguments.model, *arguments.vs):
            parse(formula)
    except SymfitError:
        if os.path.isfile(arguments.model):
            raise SymfitError('The formula comes before the data: symfit "m*x+b" FILE.') from None
        raise


def _check_combination(arguments: Namespace) -> None:
    given = {name for name, value in vars(arguments).items() if value}
    if not (arguments.data or arguments.load):
        if given - set(_WITHOUT_DATA) or not given & {"emit", "explain", "latex"}:
            raise SymfitError(
                "There is no data. Give a file after the formula, or - for standard input."
            )
    for name, others in _CONFLICTS.items():
        if name in given and (clashes := given.intersection(others)):
            raise SymfitError(
                f"{_option(clashes.pop())} does not work with {_option(name)}. Leave one out."
            )
    if arguments.by and arguments.method not in (None, "lm"):
        raise SymfitError("--by fits with --method lm only. Leave out --method.")
    if arguments.shared and not arguments.by:
        raise SymfitError("--shared needs --by, to name the groups that share the parameters.")
    if arguments.test and not arguments.by:
        raise SymfitError("--test needs --by, to name the groups that it compares.")
    if arguments.states and not arguments.plot:
        raise SymfitError("--states adds panels to a plot. Add --plot FILE, or --plot -.")
    pictures.look_asked(arguments)
    printers = ["--json"] if arguments.json else []
    printers += [f"--{n} -" for n in ("emit", "plot") if getattr(arguments, n) == "-"]
    if len(printers) > 1:
        raise SymfitError(f"{' and '.join(printers)} both need standard output. Give a file name.")


def _check_outputs(arguments: Namespace, formula: str, inputs: Sequence[Path]) -> None:
    """Before the fit, so that a long one is not wasted and no file is left by a failed run."""
    if arguments.emit and is_c(arguments.emit):
        from symfit.codegen.c.render import check_stateless

        check_stateless(parse(formula).system)
    inputs = [*inputs, *map(Path, filter(os.path.isfile, arguments.predict))]
    inputs += [Path(arguments.samples.path)] if arguments.samples else []
    if "-" in arguments.data:
        inputs.append(Path("/dev/stdin"))
    targets = []
    for name in ("emit", "plot", "output", "answers", "save"):
        target = getattr(arguments, name)
        if target is None or (target == "-" and name in ("emit", "plot")):
            continue
        targets.append(check_output(target, inputs))
        if name in SUFFIXES:
            suffix_of(target, name)
        elif os.path.exists(targets[-1]) and not (targets[-1].suffix == ".py" or is_c(target)):
            # As in `symfit MODEL --emit data.csv`, where the module's name was forgotten.
            raise SymfitError(
                f"--emit would overwrite {target}. Give a name that ends in .py or .c."
            )
        else:
            check_module_name(target)
    if len(set(targets)) < len(targets):
        raise SymfitError("Two outputs have the same name. Give each its own.")


def _mathematics(
    arguments: Namespace, equation: Equation, criterion: Any, result: symfit.Result | None = None
) -> dict[str, Any]:
    """What --explain and --latex add."""
    from symfit.codegen.kernel import blueprint_of

    found: dict[str, Any] = (
        {"explanation": blueprint_of(equation, criterion).explanation} if arguments.explain else {}
    )
    if arguments.latex:
        from symfit.report.formulas import latex, latex_derivatives

        derivatives = latex_derivatives.lines(equation, criterion) if arguments.explain else []
        formula = result.latex() if result else latex.of_equation(equation)
        found["latex"] = "\n".join([formula, *derivatives])
    return found


def _print(
    arguments: Namespace, fields: dict[str, Any], mathematics: dict[str, str], *reports: str
) -> None:
    if arguments.json:
        print(json.dumps(fields | mathematics, allow_nan=False))
        return
    criterion = "Deviance" if arguments.noise else "Summed squared error"
    titles = {"explanation": f"{criterion} and its derivatives", "latex": "LaTeX"}
    sections = [
        [titles[key], *(f"  {line}" for line in body.split("\n"))]
        for key, body in mathematics.items()
    ]
    if whole := layout.joined([*([report] for report in reports if report), *sections]):
        terminal.show(whole)


def _without_data(arguments: Namespace, model: symfit.Model, model_files: list[Path]) -> int:
    _check_outputs(arguments, arguments.model, model_files)
    criterion: Any = own_distance(model.equation)
    if arguments.noise:
        trials = "trials" if arguments.noise == "binomial" else None
        noise = choose_noise(None, None, None, None, False, arguments.noise, trials)
        if arguments.emit or criterion:
            raise SymfitError("Without data, --noise works only with --explain, on a response.")
        criterion = noise.likelihood
    if arguments.emit == "-":
        sys.stdout.buffer.write(model.source.encode())
        return 0
    if arguments.emit:
        model.emit(arguments.emit)
    fields = {"format": record.FORMAT, "model": model.formula, "parameters": model.parameters}
    _print(arguments, fields, _mathematics(arguments, model.equation, criterion))
    return 0


def _asked(arguments: Namespace, result: symfit.Result, comparison: Any) -> dict[str, Any]:
    """Of the first formula. With --vs, the comparison reports its predictions among the others."""
    spare = rivals.variables_of(comparison) if comparison else ()
    return {
        "level": checked_level(arguments.level or 0.95),
        "predict": prediction_points(result, arguments.predict, spare),
        "invert": inverted_values(arguments),
        "profile": arguments.profile,
        "excel": arguments.excel,
        "derive": arguments.derive,
        "states": arguments.states,
    }


def _further(
    arguments: Namespace, fit: Any, comparison: Any, level: float
) -> tuple[dict[str, Any], list[str], list[str]]:
    """What --vs and a file of samples add: keys of the record, reports, and warnings."""
    fields, reports, notices = dict[str, Any](), [], []
    if comparison:
        fields, report = rivals.compared(arguments, comparison, level)
        reports = [report]
        notices = [f"{r.equation.text}: {w}" for r in comparison.results[1:] for w in r.warnings]
    if arguments.samples:
        from symfit.cli.samples import answer

        answers, report, strays = answer(
            arguments, comparison.ranked if comparison else [fit], level
        )
        fields, reports, notices = fields | answers, [*reports, report], notices + strays
    return fields, reports, notices


def _fit_one(arguments: Namespace, model: str | symfit.Model, data: Any) -> int:
    options: dict[str, Any] = fit_options(arguments) | {
        "method": arguments.method or "lm",
        "learning_rate": arguments.learning_rate,
        "trace": terminal.trace if arguments.trace else None,
    }
    comparison = symfit.compare([model, *arguments.vs], data, **options) if arguments.vs else None
    result = comparison.results[0] if comparison else symfit.fit(model, data, **options)
    return _answer_one(arguments, result, comparison)


def _answer_one(arguments: Namespace, result: symfit.Result, comparison: Any = None) -> int:
    findings = result.findings(**_asked(arguments, result, comparison))
    mathematics = _mathematics(arguments, result.equation, result.noise.criterion, result)
    fields, reports, notices = _further(arguments, result, comparison, findings.level)
    sketch = ""
    if arguments.plot:
        others = rivals.to_draw(arguments, comparison, findings.level) if comparison else []
        sketch = pictures.draw_fits(arguments, [(result, findings), *others])
    if arguments.output:
        from symfit.report.tables.rows import write_rows

        write_rows(result, arguments.output, findings.level, is_named=bool(comparison))
    if arguments.save:
        from symfit.report.saved import write_one

        write_one(result, record.record(result, findings), arguments.save)
    if arguments.emit == "-":
        sys.stdout.buffer.write(result.source.encode())
    elif arguments.emit:
        result.emit(arguments.emit)
    if arguments.json:
        _print(arguments, record.record(result, findings) | fields, mathematics)
    elif arguments.emit != "-":
        own = findings._replace(answers=()) if comparison else findings
        _print(arguments, {}, mathematics, text.report(result, own), *reports)
    if sketch:
        print("\n" + sketch)
    terminal.warn([*result.warnings, *notices])
    return int(result.status != "converged")


def _fit_groups(arguments: Namespace, model: str | symfit.Model, data: Any) -> int:
    options: dict[str, Any] = fit_options(arguments)
    options |= {"by": arguments.by, "shared": listed(arguments.shared)}
    comparison = symfit.compare([model, *arguments.vs], data, **options) if arguments.vs else None
    fits = comparison.results[0] if comparison else symfit.fit_many(model, data, **options)
    return _answer_groups(arguments, fits, comparison)


def _answer_groups(arguments: Namespace, fits: symfit.Fits, comparison: Any = None) -> int:
    from symfit.report.words import many

    asked, tested = _asked(arguments, fits[0], comparison), listed(arguments.test)
    level = asked["level"]
    mathematics = _mathematics(arguments, fits.equation, fits.noise.criterion)
    fields, reports = fits.to_dict(tested, **asked) if arguments.json else {}, []
    if not arguments.json:
        length: dict[str, Any] = {} if arguments.output else {"most": None}
        reports.append(fits.report(derive=arguments.derive, test=tested, level=level, **length))
        own: dict[str, Any] = asked | ({"predict": None, "invert": ()} if comparison else {})
        if own["predict"] is not None or own["invert"] or arguments.profile or arguments.excel:
            reports.append(many.answers(fits, fits.findings(**own)))
    more_fields, more_reports, notices = _further(arguments, fits, comparison, level)
    drawn = comparison.results if comparison else [fits]
    sketch = pictures.draw_groups(arguments, drawn, level) if arguments.plot else ""
    if arguments.output:
        (comparison or fits).write(arguments.output, arguments.derive, arguments.profile, level)
    if arguments.save:
        from symfit.report.saved import write_many

        whole = fields if arguments.json else fits.to_dict(level=level, derive=arguments.derive)
        write_many(fits, fits, whole, arguments.save)
    _print(arguments, fields | more_fields, mathematics, *reports, *more_reports)
    if sketch:
        print("\n" + sketch)
    terminal.warn([*fits.warnings, *notices])
    return int((fits.status != "converged").any())


def _from_saved(arguments: Namespace) -> int:
    from symfit.cli.loading import loaded_fit

    fit = loaded_fit(arguments)
    _check_combination(arguments)
    arguments.samples = take_sample_file(arguments)
    _check_outputs(arguments, fit.equation.text, fit.labels.paths)
    arguments.noise = fit.noise.name
    if isinstance(fit, symfit.Fits):
        return _answer_groups(arguments, fit.unedited())
    return _answer_one(arguments, fit)


def _dispatch(arguments: Namespace) -> int:
    if arguments.load is not None:
        return _from_saved(arguments)
    model_files = [Path(m[1:]) for m in (arguments.model, *arguments.vs) if m.startswith("@")]
    arguments.model, *arguments.vs = map(model_text, (arguments.model, *arguments.vs))
    _check_formulas(arguments)
    _check_combination(arguments)
    checked_level(arguments.level or 0.95)
    arguments.samples = take_sample_file(arguments)
    if not arguments.data:
        return _without_data(
            arguments, symfit.Model(arguments.model, arguments.variables), model_files
        )
    model = (
        symfit.Model(arguments.model, arguments.variables)
        if arguments.variables
        else arguments.model
    )
    options = ReadOptions(**file_options(arguments))
    data: Any = open_table(arguments.data, options)
    _check_outputs(arguments, arguments.model, [*data.paths, *model_files])
    with ExitStack() as stack:
        if arguments.scheduler:
            from symfit.data.rows.cluster import ClusterSource, connect

            data = ClusterSource(data, options)
            stack.enter_context(connect(arguments.scheduler))
        return (_fit_groups if arguments.by else _fit_one)(arguments, model, data)


def run(words: Sequence[str]) -> int:
    """The command, as a function that returns its exit status."""
    with spelling_for_command():
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", FitWarning)  # they are printed after the report
                return _dispatch(parse_arguments(words))
        except SymfitError as error:
            terminal.fail(str(error))
        except MemoryError:
            terminal.fail("There is not enough memory. Use fewer rows, or a Dask cluster.")
    return 2
