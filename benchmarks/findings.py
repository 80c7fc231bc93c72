"""Planted faults that `findings` finds, its alarms on clean tables, and weak spots beside sliceline."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

import xai_widgets as xw
from tests.support.faults import FAULTS, GRAVE_KINDS, TABLES, Case, is_found

from .measure import Line, race, timed, under
from .waiting import readme_example

SEEDS = 4
CLEAN_SEEDS = 10
SLICES = (
    "occupation == 'Sales'",
    "sex == 'Female' and education == 'Bachelors'",
    "age >= 50 and workclass == 'Private'",
    "race == 'Black' and sex == 'Male' and relationship == 'Husband'",
    "hours_per_week >= 45 and marital_status == 'Never-married' and sex == 'Male'",
)


def run() -> Iterator[Line]:
    yield from planted()
    yield from clean()
    yield from slices()
    model, X, y = readme_example()
    taken = min(timed(xw.explain(model, X, y).findings, 1)[0] for _ in range(3))
    yield under(f"Findings on the README's model, {len(X):,} rows", taken, 3)


def planted() -> Iterator[Line]:
    for kind, faults in FAULTS.items():
        hits = []
        for table in TABLES:
            for seed in range(SEEDS):
                case = Case(table, seed)
                column = faults[seed % len(faults)](case)
                hits.append(is_found(case.explainer().findings(), kind, column))
        work = f"Planted: `{kind}`"
        yield Line(work, f"{sum(hits)} of {len(hits)} found", "", "", "nine in ten", np.mean(hits) >= 0.9)


def clean() -> Iterator[Line]:
    runs = [
        set(Case(table, seed).explainer().findings().kind) for table in TABLES for seed in range(CLEAN_SEEDS)
    ]
    alarms = Counter(kind for kinds in runs for kind in kinds)
    grave = sum(alarms[kind] for kind in GRAVE_KINDS)
    work = f"{len(runs)} clean splits: alarms of leaks, identifiers, placeholders, ranges or categories"
    yield Line(work, str(grave), "", "", "none", grave == 0)
    others = ", ".join(f"`{kind}` in {alarms[kind]}" for kind in FAULTS if kind not in GRAVE_KINDS)
    yield Line("The same splits: other findings", others, "", "")


def slices() -> Iterator[Line]:
    """Noise is tripled in one slice of the census. sliceline gets the numbers in ten bins, as it needs."""
    from sliceline import Slicefinder

    X = xw.datasets.census_income()[0][:10_000]
    binned = X.apply(
        lambda column: pd.qcut(column, 10, duplicates="drop") if column.dtype.kind == "i" else column
    )
    binned = binned.apply(lambda column: pd.factorize(column)[0] + 1).to_numpy()
    times = np.zeros(2)
    overlaps = np.zeros(2)
    for seed, query in enumerate(SLICES):
        truth = X.eval(query).to_numpy()
        errors = np.random.default_rng(seed).normal(0, np.where(truth, 3, 1))
        ex = xw.explain(lambda rows: 1.0 * rows.age, X, X.age + errors)
        ours, spots = timed(ex.weak_spots, 2)
        finder = Slicefinder(alpha=0.95, k=5, max_l=3, min_sup=20, verbose=False)
        theirs, _ = timed(lambda finder=finder, errors=errors: finder.fit(binned, errors**2), 1)
        found = (
            [X.eval(each).to_numpy() for each in spots["query"]],
            finder.transform(binned).T.astype(bool),
        )
        times += (ours, theirs)
        overlaps += [max((mask & truth).sum() / (mask | truth).sum() for mask in masks) for masks in found]
    times /= len(SLICES)
    overlaps /= len(SLICES)
    yield race(f"Weak spots, {len(X):,} rows", times[0], {"sliceline": times[1]}, 10)
    work = f"Overlap (Jaccard) of the best of five rules with the planted slice, mean of {len(SLICES)}"
    yield Line(
        work, f"{overlaps[0]:.2f}", f"sliceline {overlaps[1]:.2f}", "", "no less", overlaps[0] >= overlaps[1]
    )
