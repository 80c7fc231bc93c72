"""A value for each word where it stands, against the definition."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import xai_widgets as xw

WORDS = ["not", "good", "bad", "very", "film", "plot"]


def mood(texts):
    """Negation and emphasis act on the next word."""
    scores = []
    for text in texts:
        words = ["", *text.split()]
        factors = [{"not": -1, "very": 2}.get(word, 1) for word in words]
        scores.append(
            sum({"good": 1, "bad": -1}.get(word, 0) * f for word, f in zip(words[1:], factors, strict=False))
        )
    return np.tanh(np.array(scores) / 2)


@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=5))
def test_the_values_are_the_mean_over_all_orders(words):
    orders = list(permutations(range(len(words))))
    expected = np.zeros(len(words))
    for order in orders:
        texts = [" ".join(words[i] for i in sorted(order[:count])) for count in range(len(words) + 1)]
        expected[list(order)] += np.diff(mood(texts)) / len(orders)
    result = xw.explain_text(mood, [" ".join(words)]).shap(0)
    assert result.values.to_numpy() == pytest.approx(expected, abs=1e-12)
    assert result.exact and result.stderr is None and list(result.values.index) == words


@pytest.mark.parametrize("budget", [50, 200, 800])
def test_estimates_add_up_keep_to_the_budget_and_their_intervals_hold(budget):
    text = "not good but very bad plot not very good film bad"
    exact = xw.explain_text(mood, [text]).shap(0).values
    hits = []
    for seed in range(30):
        asked = []
        ex = xw.explain_text(lambda texts, asked=asked: asked.extend(texts) or mood(texts), [text], seed=seed)
        asked.clear()
        result = ex.shap(0, n_samples=budget)
        assert len(asked) <= budget + 1  # and the check that the model is unchanged
        assert result.base_value + result.values.sum() == pytest.approx(mood([text])[0])
        hits.append((result.values - exact).abs() <= 1.96 * result.stderr)
    assert 0.92 < np.mean(hits) <= (1 if budget < 100 else 0.995)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_linear_model_on_counts_is_exact_however_long_the_text(classes):
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(WORDS, 40)) for _ in range(30)]
    y = np.arange(30) % classes
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, y)
    result = xw.explain_text(model, texts).shap(0, output=1)
    weights = dict(zip(model[0].get_feature_names_out(), model[1].coef_[classes - 2], strict=True))
    assert result.values.tolist() == pytest.approx([weights[word] for word in texts[0].split()])
    assert (result.exact, result.units) == (True, "log-odds" if classes == 2 else "logit")
    assert (
        not xw.explain_text(make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, y), texts)
        .shap(0)
        .exact
    )


def test_too_few_samples_and_lrp_without_a_transformer_are_refused():
    ex = xw.explain_text(mood, ["good " * 50])
    with pytest.raises(ValueError, match="50 words need n_samples=198"):
        ex.shap(0, n_samples=100)
    with pytest.raises(TypeError, match=r"use \.shap"):
        ex.lrp(0)
