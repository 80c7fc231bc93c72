"""Models from transformers and timm: their class names, their links, and how they want pictures prepared."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from xai_widgets.models.adapters.base import comes_from
from xai_widgets.runtime.arrays import Array

_LINK_NAMES = {"sigmoid": "sigmoid", "softmax": "softmax", "none": "identity"}


def open_pipeline(pipeline: Any, task: str) -> tuple[Any, str]:
    """Its model and its link."""
    if not comes_from(pipeline, "transformers", task):
        raise TypeError(
            f"This is a {type(pipeline).__name__}, and only a {task} can be explained here. For any other, pass a "
            "function that takes a batch and returns a row of numbers for each item."
        )
    chosen = pipeline._postprocess_params.get("function_to_apply")
    return pipeline.model, "auto" if chosen is None else _LINK_NAMES[getattr(chosen, "value", chosen).lower()]


def link_of(model: Any, link: str) -> str:
    """For "auto", what a pipeline would apply to the model's logits."""
    if link != "auto" or not comes_from(model, "transformers"):
        return link
    config = model.config
    if config.problem_type == "regression":
        return "identity"
    is_multi_label = config.problem_type == "multi_label_classification"
    return "sigmoid" if is_multi_label or config.num_labels == 1 else "softmax"


def class_names_of(model: Any) -> Sequence[Hashable] | None:
    if comes_from(model, "transformers"):
        return [name for _, name in sorted(model.config.id2label.items())]
    if not comes_from(model, "timm"):
        return None
    from timm.data import ImageNetInfo, infer_imagenet_subset

    names = getattr(model, "pretrained_cfg", {}).get("label_names")
    if names and len(names) == model.num_classes:
        return list(names)
    subset = infer_imagenet_subset(model)
    if subset is None:
        return None
    return list(ImageNetInfo(subset).label_descriptions())


def processor_of(model: Any) -> Any:
    """A timm model knows its own transforms."""
    if not comes_from(model, "timm"):
        return None
    from timm.data import create_transform, resolve_model_data_config

    return create_transform(**resolve_model_data_config(model))


def processed(processor: Any, picture: Any) -> Array:
    """One PIL image or array of bytes, as the network takes it."""
    from PIL import Image, ImageOps

    if not isinstance(picture, Image.Image):
        array = np.asarray(picture)
        is_channels_first = array.ndim == 3 and array.shape[2] > 4
        picture = Image.fromarray((np.moveaxis(array, 0, -1) if is_channels_first else array).squeeze())
    upright = ImageOps.exif_transpose(picture).convert("RGB")
    if comes_from(processor, "transformers"):
        return np.asarray(processor(images=upright, return_tensors="pt")["pixel_values"][0])
    return np.asarray(processor(upright))
