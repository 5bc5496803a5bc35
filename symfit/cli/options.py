"""What --help says. The first 24 lines hold what most fits need, and the rest goes by job."""

from __future__ import annotations

from symfit.noise import LOSSES, NAMED

INTRODUCTION = """\
Fit a formula to a table. No start values are needed.
  MODEL  a formula; or statements, name = formula; or @FILE
  DATA   text, spreadsheet or Parquet files; - is standard input

  symfit "m*x+b" houses.csv --predict 140
  symfit "rate = Vm*conc/(K+conc)" assay.xlsx --plot assay.png
  symfit "a*exp(-k*x)+c" runs.csv --x time --by run --output fits.csv
"""
ENDING = """\
more examples:
  symfit "a*exp(-k*x)+c" decay.csv --sigma error --bounds k=0: --json
  symfit "hill(x, lo, hi, ic50, h)" doses.csv --by drug --shared h --test ic50
  symfit "K/(1+exp(-r*(x-m)))" plate.csv --x Time --y A1:H12 --by column
  symfit --load calibration.json --invert samples.csv --answers results.xlsx
  symfit "m*x+b" --explain --emit line.py

exit status: 0 converged; 1 a result with another status; 2 bad input
"""

# By job: each option's name, its value (None for a switch; a leading + if repeatable), its help.
OPTIONS: dict[str, list[tuple[str, str | None, str]]] = {
    "most used (a column is a header, or a position from 1)": [
        ("x", "COL", "the column of x"),
        ("y", "+COL", "the column to fit; or replicates: A,B, A1:H12, 'Rep*'"),
        ("by", "+COL,COL", "fit each group of rows; or each of --y: --by column"),
        ("sigma", "+COL", "true standard deviations: err, 3.0, 0.1+0.02*fit; A=COL"),
        ("start", "+a=1,b=2", "start values, some or all"),
        ("fix", "+a=1", "hold parameters"),
        ("bounds", "+a=0:10,b=0:", "keep parameters within limits"),
        ("predict", "+22,23", "values or dates; also t=1,p=2, or a data file"),
        ("plot", "FILE", "PNG, SVG or PDF; - draws in the terminal"),
        ("output", "FILE", "rows with their fits, as CSV, Parquet or .xlsx"),
        ("json", None, "print one JSON record and nothing else"),
    ],
    "choosing the data": [
        ("col", "+NAME=COL", "the column of any variable"),
        ("where", "+CONDITION", """keep rows: "30 < x < 38 and well != 'blank'\""""),
        ("missing", "+BLQ,ND", "more texts that mean a missing value"),
    ],
    "noise and outliers": [
        ("weights", "+COL", "relative weights on the squares: w, 1/y^2, 1/fit; A=COL"),
        ("sigma-x", "+COL", "standard deviations of x; by variable, as t=COL"),
        ("noise", "KIND", f"fit by likelihood: {', '.join(NAMED)}"),
        ("trials", "+COL", "how many trials each row's successes are out of"),
        ("pooled", None, "one noise level for all responses"),
        ("robust", "LOSS", f"resist outliers: {', '.join(LOSSES)}"),
        ("robust-scale", "S", "where the loss bends (default: from the residuals)"),
    ],
    "questions to the fit": [
        ("invert", "+Y|FILE", "the x at which the curve reaches Y, B=Y, or samples"),
        ("answers", "FILE", "write the --invert or --predict file with its answers"),
        ("derive", "+N=FORMULA", 'a value with its error: "half = log(2)/k", "area(0, 24)"'),
        ("profile", None, "profile-likelihood intervals"),
        ("level", "0.95", "the level of all intervals"),
    ],
    "groups and rival formulas": [
        ("shared", "+a,b", "parameters that all groups have in common"),
        ("vs", "+MODEL", "rank against another formula"),
        ("test", "+a,b", "does a parameter differ between the groups?"),
    ],
    "shaping the plot": [
        ("xscale", "log|linear", "default: log where the values span decades"),
        ("yscale", "log|linear", "the same for the vertical axis"),
        ("xlabel", "TEXT", "default: the column's header"),
        ("ylabel", "TEXT", "the same for the vertical axis"),
        ("title", "TEXT", 'default: the formula; "" for none'),
        ("overlay", None, "all groups, or all responses, in one panel"),
        ("states", None, "in the plot, also the states that were not observed"),
    ],
    "taking the fit elsewhere": [
        ("save", "FILE.json", "keep the fit, to use later without the data"),
        ("load", "FILE.json", "take a saved fit in place of MODEL and DATA"),
        ("emit", "FILE.py|.c", "write the generated module, or C; - prints the module"),
        ("excel", None, "give the curve as a spreadsheet's cell formula"),
        ("latex", None, "give the formula as LaTeX"),
        ("explain", None, "show the summed squared error and its derivatives"),
        ("variables", "t,p", "the variables, where there is no data"),
    ],
    "files that are ambiguous": [
        ("sep", "CHAR", "the separator; also tab or space"),
        ("decimal", ".|,", "the decimal mark"),
        ("skip", "N", "lines above the table"),
        ("encoding", "NAME", "such as utf-8, cp1252 or gbk"),
        ("sheet", "NAME", "the sheet of a workbook"),
        ("table", "N|all", "one of a file's tables, or all of them joined"),
        ("transpose", None, "the table lies sideways"),
        ("dates", "dmy|mdy", "whether the day or the month comes first"),
        ("times", "hm|ms", "1:30 as hours and minutes, or as minutes and seconds"),
        ("time-unit", "UNIT", "of dates and elapsed times: s, min, h or d (default)"),
    ],
    "iteration and speed": [
        ("method", "lm|gd", "damped Gauss-Newton (default) or gradient descent"),
        ("learning-rate", "R", "for gd (default: a stable one)"),
        ("steps", "N", "the most steps to take"),
        ("trace", None, "print the parameters and the loss as they change"),
        ("threads", "N", "default: all cores"),
        ("scheduler", "ADDRESS", "fit on a Dask cluster"),
    ],
}
