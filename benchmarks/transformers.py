"""SHAP and LRP on real transformers: speed, and faithfulness by deletion curves."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import shap
import torch
from transformers import pipeline

import xai_widgets as xw
from tests.support.pretrained import SENTENCES, SENTIMENT, photographs, sentiment, vit

from .measure import THREADS, Line, race, seconds, timed

CALLS = 200


def by_word(spans: list[tuple[int, int]], places: Any, values: Any) -> np.ndarray:
    starts = np.array([start if end > start else -1 for start, end in places])
    return np.array([values[(starts >= start) & (starts < end)].sum() for start, end in spans])


def gradient_times_input(text: str, output: int) -> np.ndarray:
    model = sentiment().model
    tokens = sentiment().tokenizer(text, return_tensors="pt")
    embedded = model.get_input_embeddings()(tokens.input_ids).detach().requires_grad_()
    [gradient] = torch.autograd.grad(model(inputs_embeds=embedded).logits[0, output], embedded)
    return (gradient * embedded).sum(-1)[0].detach().numpy()


def left_after_deleting(text: str, spans: Any, values: np.ndarray, output: int, filler: str) -> float:
    """The class's mean probability as the strongest words, up to half of them, are replaced by the filler."""
    order = np.argsort(-values, kind="stable")
    variants = []
    for count in range(1, len(spans) // 2 + 1):
        variant = text
        for start, end in sorted((spans[i] for i in order[:count]), reverse=True):
            variant = variant[:start] + filler + variant[end:]
        variants.append(variant)
    tokens = sentiment().tokenizer(variants, return_tensors="pt", padding=True)
    with torch.no_grad():
        return float(sentiment().model(**tokens).logits.softmax(1)[:, output].mean())


def faithfulness() -> Iterator[Line]:
    ex = xw.explain_text(sentiment(), SENTENCES)
    peer = shap.Explainer(pipeline("text-classification", SENTIMENT, top_k=None, device="cpu"))
    left: dict[tuple[str, str], list[float]] = {}
    our_time = 0.0
    peer_time = 0.0
    for i, text in enumerate(SENTENCES):
        output = int(sentiment()(text)[0]["label"] == "POSITIVE")
        elapsed, ours = timed(lambda: ex.shap(i, output=output, n_samples=CALLS), 1)  # noqa: B023
        our_time += elapsed
        elapsed, theirs = timed(lambda: peer([text], max_evals=CALLS, silent=True), 1)  # noqa: B023
        peer_time += elapsed
        places = sentiment().tokenizer(text, return_offsets_mapping=True).offset_mapping
        methods = {
            "SHAP": ours.values.to_numpy(),
            "LRP": ex.lrp(i, output=output).values.to_numpy(),
            "shap": by_word(ours.spans, places, theirs.values[0][:, output]),
            "gradient × input": by_word(ours.spans, places, gradient_times_input(text, output)),
        }
        for filler in ("", "[MASK]"):
            for name, values in methods.items():
                left.setdefault((name, filler), []).append(
                    left_after_deleting(text, ours.spans, values, output, filler)
                )
    count = len(SENTENCES)
    yield race(f"Text SHAP at {CALLS} calls, a sentence", our_time / count, {"shap": peer_time / count}, 1)
    for filler, how in (("", "left out"), ("[MASK]", "masked")):
        mean = {name: np.mean(each) for (name, own), each in left.items() if own == filler}
        for name, rival in (("SHAP", "shap"), ("LRP", "gradient × input")):
            against = ", ".join(f"{other} {mean[other]:.3f}" for other in dict.fromkeys([rival, "shap"]))
            work = f"{name}: probability left as the strongest words are {how}, {count} sentences"
            # The targets are for deleting. Masking is shap's own notion of absence, and is given beside it.
            target = "" if filler else f"below {rival}"
            yield Line(work, f"{mean[name]:.3f}", against, "", target, mean[name] <= mean[rival])


def in_forward_passes(work: str, explain: Any, model: Any, inputs: Any) -> Line:
    with torch.no_grad():
        forward, _ = timed(lambda: model(**inputs), 9)
    ours, _ = timed(explain, 9)
    ratio = ours / forward
    return Line(
        work, seconds(ours), f"a forward pass {seconds(forward)}", f"{ratio:.1f}× its time", "5×", ratio <= 5
    )


def run() -> Iterator[Line]:
    torch.set_num_threads(THREADS)
    for text in (SENTENCES[2], " ".join(SENTENCES[:10])):
        ex = xw.explain_text(sentiment(), [text])
        tokens = sentiment().tokenizer(text, return_tensors="pt")
        work = f"LRP of DistilBERT, {tokens.input_ids.shape[1]} tokens"
        yield in_forward_passes(work, ex.lrp, sentiment().model, tokens)
    cat = photographs()[0]
    pictures = xw.explain_images(vit(), [cat])
    pixels = vit().image_processor(cat, return_tensors="pt")
    yield in_forward_passes("LRP of ViT-Base", pictures.lrp, vit().model, pixels)
    yield from faithfulness()
