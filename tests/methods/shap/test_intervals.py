"""The standard errors of sampled SHAP, against exact values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import xai_widgets as xw
from tests.support.sums import (
    SumOfTerms,
    all_positive,
    lognormal,
    maximum,
    normal,
    product,
    rare_dummies,
    runs,
    sampled_against_exact,
)

ROUNDING = 1e-9
SIX_WAY_AND = SumOfTerms((all_positive, runs(6, 6)))


@pytest.mark.parametrize(
    ("model", "draw", "budget"),
    [
        pytest.param(SumOfTerms((product, runs(200, 2))), lognormal(200), None, id="skewed pairs"),
        pytest.param(SumOfTerms((product, runs(200, 3))), lognormal(200), None, id="skewed triples"),
        pytest.param(SumOfTerms((maximum, runs(200, 4))), lognormal(200), None, id="skewed maxima"),
        pytest.param(SumOfTerms((product, runs(100, 2))), lognormal(100), 4000, id="skewed, small budget"),
        pytest.param(SumOfTerms((product, runs(200, 3))), rare_dummies(200), None, id="dummies"),
        pytest.param(SumOfTerms((product, runs(60, 3))), rare_dummies(60), 2000, id="dummies, small budget"),
    ],
)
def test_intervals_cover_without_being_needlessly_wide(model, draw, budget):
    errors, stderr = sampled_against_exact(model, draw, budget=budget)
    is_wrong = errors > ROUNDING
    assert np.mean(errors[is_wrong] <= 1.96 * stderr[is_wrong]) >= 0.93
    assert stderr[is_wrong].min() > ROUNDING
    assert stderr.mean() < 4 * np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize(("columns", "budget"), [(20, None), (20, 1000), (60, None), (200, None)])
def test_intervals_cover_the_players_of_a_six_way_and(columns, budget):
    errors, stderr = sampled_against_exact(SIX_WAY_AND, normal(columns), budget=budget, seeds=6, rows=4)
    assert np.mean(errors[..., :6] <= 1.96 * stderr[..., :6]) >= 0.93
    assert stderr[errors > ROUNDING].min() > ROUNDING


@pytest.mark.parametrize("draw", [lognormal(200), rare_dummies(200)], ids=["skewed", "dummies"])
def test_a_wide_additive_model_gets_exact_values_and_no_error_to_speak_of(draw):
    errors, stderr = sampled_against_exact(SumOfTerms((product, runs(200, 1))), draw, seeds=1)
    assert (errors <= stderr).all()
    assert stderr.max() < ROUNDING


def test_a_dummy_that_only_an_unplayed_background_row_has_gets_a_standard_error():
    background = np.hstack([np.eye(100), np.random.default_rng(0).normal(size=(100, 50))])
    weights = np.linspace(1, 2, 150)
    ex = xw.explain(lambda X: X @ weights, np.zeros((1, 150)), background=background)
    result = ex.shap(budget=2400)
    errors = np.abs(result.values.iloc[0] + weights * background.mean(axis=0))
    assert (errors <= 1.96 * result.stderr.iloc[0]).all()
    assert result.base_value + result.values.iloc[0].sum() == pytest.approx(0, abs=ROUNDING)


def test_each_output_has_intervals_on_its_own_scale():
    random = np.random.default_rng(0)
    background = random.lognormal(size=(100, 90))
    X = random.lognormal(size=(6, 90))
    models = [SumOfTerms((product, runs(90, 3))), SumOfTerms((maximum, runs(90, 3)))]
    scales = [1e-6, 1e6]

    def both(rows):
        return np.column_stack([model(rows) for model in models]) * scales

    ex = xw.explain(both, X, background=background)
    for output, (model, scale) in enumerate(zip(models, scales, strict=True)):
        result = ex.shap(output=output, budget=10_000)
        errors = np.abs(result.values - scale * model.shapley(X, background))
        assert np.mean(errors <= 1.96 * result.stderr) >= 0.93
        assert_allclose(result.base_value + result.values.sum(axis=1), scale * model(X))


@pytest.mark.parametrize("background_rows", [1, 2, 5, 300])
def test_the_least_budget_gives_values_that_add_up_for_any_kind_of_column(background_rows):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(background_rows + 2, 12))).add_prefix("c")
    X["word"] = random.choice(["a", "b", None], len(X))
    X["gaps"] = X.c0.where(X.c1 > 0)
    X["same"] = 1

    def model(rows):
        return rows.c0 * rows.c1 * (rows.word == "a") + rows.gaps.fillna(3) * rows.c2 + rows.same

    budget = 15 * min(16, 4 * background_rows)
    result = xw.explain(model, X[:2], background=X[2:]).shap(method="sampling", budget=budget)
    assert_allclose(result.base_value + result.values.sum(axis=1), model(X[:2]), atol=ROUNDING)
    assert np.isfinite(result.stderr).all(axis=None)
    assert (result.values.same == 0).all()
    assert (result.stderr.same == 0).all()
