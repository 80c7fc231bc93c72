"""LIME on census income at 5,000 samples, beside the lime package: time per row, and steadiness between seeds."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from lime.lime_tabular import LimeTabularExplainer

import xai_widgets as xw

from .measure import Line, boosted, census, explain, race, timed

ROWS = 100


def run() -> Iterator[Line]:
    X, model = census()[0], boosted()
    cells = X.to_numpy()
    words = np.flatnonzero([kind.kind != "i" for kind in xw.datasets.census_income()[0].dtypes]).tolist()

    def ours(seed: int, selection: str) -> Callable[[int], list[int]]:
        ex = explain(model, X, seed=seed)
        options = {"n_features": 5, "categorical": X.columns[words], "selection": selection}
        return lambda row: X.columns.get_indexer(ex.lime(row, **options).weights.index).tolist()

    def theirs(seed: int, selection: str) -> Callable[[int], list[int]]:
        named = selection.replace("forward", "forward_selection")
        explainer = LimeTabularExplainer(
            cells, categorical_features=words, random_state=seed, feature_selection=named
        )
        return lambda row: [
            j
            for j, _ in explainer.explain_instance(cells[row], model.predict_proba, num_features=5).local_exp[
                1
            ]
        ]

    for selection, title in (
        ("forward", "forward selection, the default of both"),
        ("highest_weights", "highest weights"),
    ):
        times, tops = {}, {}
        for make in (ours, theirs):
            runs = [timed(partial(list, map(make(seed, selection), range(ROWS))), 1) for seed in (0, 1)]
            times[make], tops[make] = min(taken for taken, _ in runs) / ROWS, [top for _, top in runs]
        shared = np.mean([len(set(a) & set(b)) for a, b in zip(tops[ours][0], tops[theirs][0], strict=True)])
        assert shared > 3.5, f"on average the two share only {shared} of their top five"
        yield race(
            f"Time per row, {title}",
            times[ours],
            {"lime": times[theirs]},
            3 if selection == "forward" else None,
        )
        for kind, same in (("as a set", set), ("in order", list)):
            mine, other = (
                np.mean([same(a) != same(b) for a, b in zip(*tops[make], strict=True)])
                for make in (ours, theirs)
            )
            yield Line(
                f"Rows whose top five differ between two seeds, {kind}",
                f"{mine:.0%}",
                f"lime {other:.0%}",
                f"{mine / other:.2f} of it",
                "a half",
                2 * mine <= other,
            )
