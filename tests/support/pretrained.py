"""Real models, loaded by name, and photographs and sentences for them."""

import sys
from functools import cache
from importlib import import_module
from pathlib import Path

import torch
from PIL import Image
from skimage import data
from transformers import pipeline

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SENTENCES = (Path(__file__).parent / "sentences.txt").read_text(encoding="utf-8").splitlines()


@cache
def apart(name):
    """Imports timm or a part of LXT, which are installed without their dependencies and off the path.

    PyPI's torchvision, which timm imports, cannot load its compiled operators beside the CPU build of torch. It then
    fails on import, and so would transformers if it found it. Declaring two operators that we never call mends that.
    """
    if name == "timm" and torch.__version__.endswith("+cpu"):
        for operator in ("nms", "qnms"):
            torch.library.define(
                f"torchvision::{operator}", "(Tensor boxes, Tensor scores, float overlap) -> Tensor"
            )
    sys.path.append(str(Path(sys.prefix) / "apart"))
    try:
        return import_module(name)
    finally:
        sys.path.pop()


@cache
def sentiment():
    return pipeline("text-classification", model=SENTIMENT, device="cpu")


@cache
def vit():
    return pipeline("image-classification", model="google/vit-base-patch16-224", device="cpu")


@cache
def resnet():
    return apart("timm").create_model("resnet18.a1_in1k", pretrained=True).eval()


def photographs():
    """A cat, a cup of coffee and a motorcycle, from scikit-image's public-domain samples."""
    return [Image.fromarray(each) for each in (data.chelsea(), data.coffee(), data.stereo_motorcycle()[0])]
