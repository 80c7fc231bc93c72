"""Real models from transformers and timm, taken as they come."""

import numpy as np
import pytest
import shap
import torch
import transformers
from matplotlib.figure import Figure

import xai_widgets as xw
from tests.deep.test_attention import TINY
from tests.support.networks import seeded
from tests.support.pretrained import photographs, resnet, sentiment, vit

MIXED = "not bad, but not good"


@pytest.fixture(scope="module")
def reviews():
    return xw.explain_text(sentiment(), [MIXED, "An unforgettably wonderful film about a farm.", "so " * 600])


def test_text_shap_adds_up_to_the_pipelines_answer(reviews):
    result = reviews.shap(0)
    scores = {each["label"]: each["score"] for each in sentiment()(MIXED, top_k=None)}
    assert (result.output, result.exact) == ("POSITIVE", True)
    assert result.base_value + result.values.sum() == pytest.approx(scores["POSITIVE"], abs=1e-5)
    assert [MIXED[start:end] for start, end in result.spans] == list(result.values.index)
    assert abs(result.values.iloc[0] - result.values.iloc[3]) > 0.05
    model = xw.explain_text(sentiment().model, [MIXED], tokenizer=sentiment().tokenizer)
    assert model.shap(0, scale="raw").prediction == pytest.approx(reviews.lrp(0).prediction, abs=1e-4)


def test_relevance_sums_pieces_into_words_and_accounts_for_the_rest(reviews):
    result = reviews.lrp(1)
    tokens = sentiment().tokenizer(result.text, return_tensors="pt")
    by_token = xw.deep.lrp(sentiment().model, tokens, 1).values["input_ids"][0]
    pieces = [i for i, word in enumerate(tokens.word_ids()) if word == 1]
    assert len(pieces) > 1 and result.values["unforgettably"] == pytest.approx(
        by_token[pieces].sum(), abs=1e-4
    )
    assert result.values.idxmax() == "wonderful"
    logit = sentiment().model(**tokens).logits[0, 1].item()
    assert result.values.sum() + result.absorbed.sum() == pytest.approx(logit, abs=1e-4)
    assert "wonderful" in [text.get_text() for text in result.plot(Figure().subplots()).texts]


def test_a_text_past_the_models_length_is_named(reviews):
    with pytest.raises(ValueError, match=r"begins 'so so.* 602 tokens, and the model reads 512"):
        reviews.shap(2)
    assert "2 of 3 texts · 1 left out" in reviews.importance().attrs["caption"]


def test_shaps_own_text_explanation_is_shown():
    explanation = shap.Explainer(sentiment())([MIXED, "fine film"], max_evals=30, silent=True)
    for given in (explanation, explanation[0], explanation[:, :, "POSITIVE"]):
        result = xw.from_shap(given).shap(0)
        assert result.values["good"] == pytest.approx(explanation.values[0][-2, 1])
        assert result.prediction == pytest.approx(
            explanation.base_values[0, 1] + explanation.values[0][:, 1].sum(), abs=1e-6
        )
    assert xw.TextPlot(xw.from_shap(explanation), 1).wait()._data["words"] == ["fine", "film"]


@pytest.mark.parametrize("name", ["google-bert/bert-base-multilingual-cased", "FacebookAI/xlm-roberta-base"])
def test_chinese_with_a_multilingual_tokenizer(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    config = transformers.AutoConfig.from_pretrained(
        name, intermediate_size=16, **TINY | {"vocab_size": len(tokenizer)}
    )
    model = seeded(lambda: transformers.AutoModelForSequenceClassification.from_config(config))
    ex = xw.explain_text(model, ["😀这部电影很好看。"], tokenizer=tokenizer)
    result = ex.lrp(0)
    assert list(result.values.index) == list("😀这部电影很好看") and result.values.all()
    assert result.values.sum() + result.absorbed.sum() == pytest.approx(
        ex.shap(0, scale="raw").prediction, abs=1e-4
    )
    with torch.no_grad():
        model.get_input_embeddings().weight.data *= -1
    assert ex.lrp(0).prediction != pytest.approx(result.prediction)


def share_of_the_hottest(heat, rows, columns):
    """Of the twentieth of the pixels that are credited most, the share that lies in the box."""
    is_hot = heat > np.quantile(heat, 0.95)
    return is_hot[rows, columns].sum() / is_hot.sum()


def test_a_vision_transformer_from_its_pipeline():
    coffee = photographs()[1]
    ex = xw.explain_images(vit(), [coffee])
    [best] = vit()(coffee, top_k=1)
    result = ex.lrp(0)
    assert result.output == best["label"] == ex.outputs.labels[967]
    assert ex._responses(0).max() == pytest.approx(best["score"], abs=1e-4)
    assert len(set(ex.outputs.labels)) == 1_000 and "crane (134)" in ex.outputs.labels
    assert share_of_the_hottest(result.values.sum(axis=0), slice(20, 130), slice(60, 160)) > 0.8


def test_a_resnets_map_shows_the_object_and_no_grid():
    ex = xw.explain_images(resnet(), photographs())
    assert "cat" in ex.lrp(0).output and ex.lrp(0, output=281).output.startswith("tabby")

    def unevenness(rule):
        """How much the relevance depends on the place within cells of 32 pixels, the network's stride."""
        by_place = (
            np.abs(ex.lrp(0, rule=rule).values.sum(axis=0)).reshape(7, 8, 4, 7, 8, 4).mean(axis=(0, 2, 3, 5))
        )
        return by_place.max() / by_place.mean()

    assert unevenness("auto") < 1.6 < 2 < unevenness({"first": "bounded", "convolution": "gamma"})
    assert share_of_the_hottest(ex.lrp(1).values.sum(axis=0), slice(0, 160), slice(30, 190)) > 0.8


def test_what_cannot_be_explained_says_what_to_do():
    with pytest.raises(TypeError, match="tokenizer="):
        xw.explain_text(sentiment().model, [MIXED])
    with pytest.raises(TypeError, match="only a TextClassificationPipeline"):
        xw.explain_text(vit(), [MIXED])
    with pytest.raises(ValueError, match="processor="):
        xw.explain_images(vit().model, photographs())
