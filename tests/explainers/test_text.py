import numpy as np
import pandas as pd
import pytest
from lime.lime_text import LimeTextExplainer
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import xai_widgets as xw

FILLER = "the a report meeting today is was very quite for on with and".split()  # noqa: SIM905


def trained():
    random = np.random.default_rng(0)
    labels = random.choice(["angry", "glad", "sad"], 300)
    cue = {"angry": "furious", "glad": "delighted", "sad": "gloomy"}
    texts = [" ".join(random.permutation([*random.choice(FILLER, 7), cue[label]])) for label in labels]
    return make_pipeline(TfidfVectorizer(), LogisticRegression(C=20)).fit(texts, labels)


def counting(*words):
    return lambda texts: [sum(weight * (word in text) for word, weight in words) for text in texts]


def test_the_predicted_class_is_explained_and_its_planted_word_found():
    model = trained()
    ex = xw.explain_text(
        model, pd.Series(["the meeting was quite Furious today", "a gloomy report"], index=[7, 3])
    )
    first = ex.lime(0)
    other = ex.lime(0, output="sad")
    assert (first.output, first.weights.index[0], ex.lime(1).weights.index[0]) == (
        "angry",
        "furious",
        "gloomy",
    )
    assert first.weights.iloc[0] > 0 > other.weights["furious"]
    assert first.prediction == pytest.approx(model.predict_proba([first.text])[0, 0])
    assert first.fidelity != other.fidelity


def test_the_lime_package_agrees():
    model = trained()
    text = "the report was very gloomy and quite delighted today"
    theirs = LimeTextExplainer(random_state=0).explain_instance(
        text, model.predict_proba, labels=[1], num_samples=30_000
    )
    ours = xw.explain_text(model, text).lime(output="glad", n_samples=30_000)
    words, weights = zip(*theirs.as_list(1), strict=True)
    assert_allclose(ours.weights[list(words)], weights, atol=0.02)


@pytest.mark.parametrize(
    ("text", "splitter", "tokens"),
    [
        ("这部电影很好", None, list("这部电影很好")),
        ("コーヒーが好き2024", None, ["コーヒー", "が", "好", "き", "2024"]),
        ("👩‍👩‍👧 love👍🏽🇳🇴 it's £5!", None, ["👩‍👩‍👧", "love", "👍🏽", "🇳🇴", "it's", "£", "5"]),
        ("नमस्ते दुनिया café", None, ["नमस्ते", "दुनिया", "café"]),
        ("a-b;c d;a-b", ";", ["a-b", "c d", "a-b"]),
        (
            "To be, or not to BE",
            lambda text: text.lower().replace(",", "").split(),
            ["To", "be", "or", "not", "to", "BE"],
        ),
        ("这部电影", lambda text: [(0, 2), (2, 4)], ["这部", "电影"]),
    ],
)
def test_tokens_are_spans_of_the_text(text, splitter, tokens):
    result = xw.explain_text(counting((tokens[1], 2)), [text], splitter=splitter).lime(0)
    assert [text[span.start : span.end] for span in result.spans.itertuples()] == tokens
    assert result.spans.weight[1] == pytest.approx(2)
    assert result.weights.iloc[1:].abs().max() < 1e-6


def test_a_new_text_one_word_and_named_classes():
    ex = xw.explain_text(
        lambda texts: [[1 - p, p] for p in counting(("free", 0.8))(texts)],
        ["hi"],
        class_names=["ham", "spam"],
    )
    result = ex.lime("free")
    assert (result.output, result.weights.to_dict()) == ("spam", {"free": pytest.approx(0.8)})


@pytest.mark.parametrize("text", ["", "  ", "?!", None])
def test_an_empty_text_gets_a_clear_message(text):
    with pytest.raises(ValueError, match="no words"):
        xw.explain_text(counting(("a", 1)), [text]).lime(0)


def test_bad_input():
    with pytest.raises(TypeError, match="one column"):
        xw.explain_text(len, pd.DataFrame({"text": ["a"]}))
    with pytest.raises(ValueError, match="does not come next"):
        xw.explain_text(counting(), ["running"], splitter=lambda text: ["ran"]).lime(0)
    with pytest.raises(MemoryError, match="different words"):
        xw.explain_text(counting(), [" ".join(map(str, range(6000)))]).lime(0)
    with pytest.raises(ValueError, match="from -1 to 0"):
        xw.explain_text(counting(), ["a"]).lime(4)
