"""A measured decay, saved as instruments save them, against SciPy on the numbers themselves."""

import gzip

import numpy as np
import pytest
from fit_helpers import DECAY, decay
from peer_helpers import assert_as_peer, fit_by_scipy
from table_helpers import save

import symfit

MINUTES = np.arange(0, 130, 10)
TRUTH = [1500, 0.03, 200]
SIGNAL, OTHER = np.random.default_rng(0).normal(decay(MINUTES, *TRUTH), 9, (2, 13)).round(2)


def rows(form, signal=SIGNAL):
    return "".join(
        form.format(t=t, y=y, other=other, clock=f"{t // 60}:{t % 60:02}:00") + "\n"
        for t, y, other in zip(MINUTES.tolist(), signal, OTHER)
    )


def across(label, values):
    return ",".join([label, *map(str, values)]) + "\n"


def in_german(text):
    return text.translate({ord(","): ".", ord("."): ","})


EXPORTS = {
    "settings, units and statistics": (
        "Instrument,Reader 3\nGain,50\nDate,2024-01-05\n\nid,time,signal\n,min,RFU\n"
        + rows("S{t},{t},{y}")
        + f"Mean,{MINUTES.mean()},{SIGNAL.mean():.2f}\nSum,{MINUTES.sum()},{SIGNAL.sum():.2f}\n",
        {"x": "time", "y": "signal"},
    ),
    "decimal commas and thousands in cp1252": (
        in_german("Meßreihe 4\nZeit;Fläche\n" + rows("{t};{y:,.2f}")).encode("cp1252"),
        {},
    ),
    "a plate reader's clock in UTF-16": (
        ("##BLOCKS= 1\nTime\tT\tA1\tA2\n" + rows("{clock}\t37.0\t{y}\t{other}") + "\n~End\n")
        .replace("\n", "\r\n")
        .encode("utf-16"),
        {"x": "Time", "y": "A1", "time_unit": "min"},
    ),
    "wells in rows": (
        "User: A\n\n" + across("Time", MINUTES) + across("A1", OTHER) + across("A2", SIGNAL),
        {"x": "Time", "y": "A2"},
    ),
    "the second of two tables": (
        "[OD]\nt,od\n" + rows("{t},{other}") + "\n[GFP]\nt,gfp\n" + rows("{t},{y}"),
        {"x": "t", "y": "gfp"},
    ),
    "units in the cells": ("t,m\n" + rows("{t} min,{y} mg"), {"time_unit": "min"}),
    "overflows and blanks among the rows": (
        "kind,t,v\ns,1,OVER\n" + rows("s,{t},{y}\nblank,{t},{other}") + "s,140,\n",
        {"x": "t", "y": "v", "missing": "OVER", "where": "kind != 'blank'"},
    ),
    "aligned Fortran numbers, compressed": (
        gzip.compress(("# t  y\n" + rows("{t:6.1f} {y:14.6E}").replace("E", "D")).encode()),
        {},
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_the_fit_is_that_of_the_measurements(name, tmp_path):
    content, options = EXPORTS[name]
    fit = symfit.fit(DECAY, save(tmp_path, content), **options)
    assert fit.n == len(MINUTES)
    assert_as_peer(fit, *fit_by_scipy(lambda p: decay(MINUTES, *p) - SIGNAL, TRUTH))
