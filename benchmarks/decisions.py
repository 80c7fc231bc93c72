"""Counterfactuals beside DiCE's random method, on made-up applicants for credit and a default LightGBM."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from .measure import THREADS, Line, explain, race, seconds, timed

ROWS = 40
CATEGORY_COUNTS = (4, 5, 10, 5, 5, 4, 3, 4, 3, 3, 4, 2, 2)


def applicants(count: int = 1_000) -> tuple[pd.DataFrame, pd.Series]:
    """In the shape of the German credit data: seven numbers, thirteen categories, and three in ten who default."""
    random = np.random.default_rng(0)
    months = random.choice([6, 9, 12, 15, 18, 24, 30, 36, 48, 60], count)
    X = pd.DataFrame(
        {
            "months": months,
            "amount": (months * random.lognormal(4.8, 0.6, count)).astype(int),
            "age": 19 + random.gamma(2, 8, count).astype(int),
            "rate": random.integers(1, 5, count),
            "residence": random.integers(1, 5, count),
            "credits": random.integers(1, 4, count),
            "dependants": random.integers(1, 3, count),
        }
    )
    risk = ((X - X.mean()) / X.std()) @ [0.4, 0.35, -0.3, 0.3, 0, 0.1, 0.05]
    for i, size in enumerate(CATEGORY_COUNTS):
        codes = random.choice(size, count, p=random.dirichlet(np.full(size, 3)))
        X[f"category{i}"] = [f"A{i}{code}" for code in codes]
        risk += random.normal(0, 0.9 * 0.8**i, size)[codes]
    noisy = risk + random.logistic(size=count)
    return X, (noisy > noisy.quantile(0.7)).astype(int)


def costs(edited: pd.DataFrame, row: pd.Series, X: pd.DataFrame) -> pd.Series:
    numbers = X.select_dtypes("number").columns
    words = X.columns.difference(numbers)
    moves = (edited[numbers].astype(float) - row[numbers].astype(float)).abs() / X[numbers].std()
    return moves.sum(axis=1) + (edited[words] != row[words]).sum(axis=1)


def run() -> Iterator[Line]:
    import dice_ml
    from raiutils.exceptions import UserConfigValidationException

    X, y = applicants()
    numbers = X.select_dtypes("number").columns.tolist()

    def fitted(final):
        words = (OneHotEncoder(sparse_output=False), X.columns.difference(numbers).tolist())
        return make_pipeline(make_column_transformer(words, (StandardScaler(), numbers)), final).fit(X, y)

    def timed_rows(find, rows):
        find(rows[0])
        taken, found = timed(lambda: [find(row) for row in rows], 2)
        return taken / len(rows), found

    model = fitted(LGBMClassifier(n_jobs=THREADS, verbose=-1))
    declined = X.index[model.predict(X) == 1][:ROWS]
    data = dice_ml.Data(dataframe=X.assign(y=y), continuous_features=numbers, outcome_name="y")
    dice = dice_ml.Dice(data, dice_ml.Model(model=model, backend="sklearn"), method="random")

    def by_dice(row, k):
        with suppress(UserConfigValidationException):
            found = dice.generate_counterfactuals(X.loc[[row]], total_CFs=k, random_seed=0)
            edited = found.cf_examples_list[0].final_cfs_df_sparse
            return costs(edited, X.loc[row], X).min()
        return np.nan

    ex = explain(model, X)
    for k in (1, 3):
        ours, found = timed_rows(partial(ex.counterfactuals, k=k), declined)
        theirs, their_costs = timed_rows(partial(by_dice, k=k), declined)
        assert all(each.optimal and (model.predict(each.frame) == 0).all() for each in found)
        yield race(f"LightGBM in a Pipeline, time per row, k={k}", ours, {"DiCE": theirs}, 10)
    our_costs = np.array(
        [costs(each.frame, X.loc[row], X)[0] for row, each in zip(declined, found, strict=True)]
    )
    costlier = int((our_costs > np.array(their_costs) + 1e-9).sum())
    yield Line(
        "Mean cost of the cheapest answer",
        f"{our_costs.mean():.2f}",
        f"DiCE {np.nanmean(their_costs):.2f}",
        f"costlier for {costlier} of {ROWS} rows",
        "never costlier",
        costlier == 0,
    )

    called = explain(lambda rows: model.predict_proba(rows)[:, 1], X, cutoff=0.5)
    taken, found = timed_rows(called.counterfactuals, declined)
    searched = np.mean([each.cost[0] for each in found])
    yield Line("The same model as a function", seconds(taken), "", f"mean cost {searched:.2f}")
    for name, final in (
        ("Random forest", RandomForestClassifier(random_state=0)),
        ("Logistic regression", LogisticRegression()),
    ):
        taken, found = timed_rows(explain(fitted(final), X).counterfactuals, declined)
        yield Line(
            name, seconds(taken), "", f"{sum(each.optimal for each in found)} of {ROWS} proved cheapest"
        )
