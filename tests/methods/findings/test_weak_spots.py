"""Weak spots on planted slices, and on errors that are the same everywhere."""

import numpy as np
import pytest

import xai_widgets as xw

X = xw.datasets.census_income()[0][:6_000]
SLICES = ["occupation == 'Sales' and age >= 40", "sex == 'Female' and education == 'Bachelors'"]


def explainer(errors, rows=X, **options):
    return xw.explain(lambda table: 1.0 * table.age, rows, rows.age - errors, **options)


def test_planted_slices_come_worst_first_with_their_own_figures():
    masks = [X.eval(query).to_numpy() for query in SLICES]
    errors = np.random.default_rng(0).normal(0, np.select(masks, [6, 3], 1))
    found = explainer(errors).weak_spots()
    assert len(found) == 2
    for mask, spot in zip(masks, found.itertuples(), strict=True):
        picked = X.eval(spot.query).to_numpy()
        assert (picked & mask).sum() / (picked | mask).sum() > 0.9 and spot.rows == picked.sum()
        assert (spot.loss, spot.rest_loss) == pytest.approx(
            (abs(errors[picked]).mean(), abs(errors[~picked]).mean())
        )


def test_bias_is_found_in_either_direction_and_weights_count():
    random = np.random.default_rng(1)
    errors = random.normal(np.select([X.eval(query) for query in SLICES], [-1.5, 1], 0), 1)
    weights = random.random(len(X))
    found = explainer(errors, sample_weight=weights).weak_spots(2, measure="bias")
    assert np.sign(found.bias).tolist() == [-1, 1]
    picked = X.eval(found["query"][0])
    assert found.bias[0] == pytest.approx(np.average(errors[picked], weights=weights[picked]))


@pytest.mark.parametrize("measure", ["loss", "bias"])
def test_a_model_with_no_weak_spot_seldom_gets_one(measure):
    random = np.random.default_rng(2)
    rows = X.iloc[:600, :7]
    alarms = [
        len(explainer(random.lognormal(size=600) - np.exp(0.5), rows).weak_spots(measure=measure))
        for _ in range(30)
    ]
    assert np.count_nonzero(alarms) <= 2


def test_a_perfect_model_and_a_tiny_table_get_an_empty_frame():
    for ex in (explainer(0.0), explainer(np.arange(3), X[:3])):
        found = ex.weak_spots()
        assert found.empty and list(found)[:5] == ["query", "text", "rows", "loss", "rest_loss"]
