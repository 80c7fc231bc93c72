"""LIME on census income at 5,000 samples, beside the lime package: time per row, and steadiness between seeds."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

import numpy as np
from lime.lime_tabular import LimeTabularExplainer

import xai_widgets as xw

from .measure import Line, boosted, census, explain, race, timed

ROWS = 60
SEEDS = 6


def run() -> Iterator[Line]:
    X = census()[0]
    model = boosted()
    cells = X.to_numpy()
    words = np.flatnonzero([kind.kind != "i" for kind in xw.datasets.census_income()[0].dtypes]).tolist()

    def ours(seed: int, count: int) -> Callable[[int], list[int]]:
        ex = explain(model, X, seed=seed)
        options = {"n_features": count, "categorical": X.columns[words]}
        return lambda row: X.columns.get_indexer(ex.lime(row, **options).weights.index[:5]).tolist()

    def theirs(seed: int, count: int) -> Callable[[int], list[int]]:
        explain_row = LimeTabularExplainer(
            cells, categorical_features=words, random_state=seed
        ).explain_instance
        return lambda row: [
            j for j, _ in explain_row(cells[row], model.predict_proba, num_features=count).local_exp[1][:5]
        ]

    # Our default number of columns, then lime's. Each chooses the columns in its default way.
    for count in (6, 10):
        times = {}
        tops = {}
        for make in (ours, theirs):
            runs = [timed(partial(list, map(make(seed, count), range(ROWS))), 1) for seed in range(SEEDS)]
            times[make] = min(taken for taken, _ in runs) / ROWS
            tops[make] = [top for _, top in runs]
        shared = np.mean([len(set(a) & set(b)) for a, b in zip(tops[ours][0], tops[theirs][0], strict=True)])
        assert shared > 3.5, f"on average the two share only {shared} of their top five"
        yield race(f"Time per row, {count} columns", times[ours], {"lime": times[theirs]}, 3)
        for words_for_it, same, goal in (
            ("differ", set, "a half"),
            ("differ, or change their order,", list, ""),
        ):
            mine, other = (
                np.mean(
                    [
                        same(a) != same(b)
                        for pair in combinations(tops[make], 2)
                        for a, b in zip(*pair, strict=True)
                    ]
                )
                for make in (ours, theirs)
            )
            work = f"Rows whose top five {words_for_it} between two seeds"
            yield Line(
                work, f"{mine:.0%}", f"lime {other:.0%}", f"{mine / other:.2f} of it", goal, 2 * mine <= other
            )
