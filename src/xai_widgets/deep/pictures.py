"""A network as the model of pictures."""

from typing import Any

import numpy as np
import torch
from scipy.special import expit, softmax

from ..arrays import Array, Floats
from ..errors import check_choice
from .network import Network, as_tensor
from .operations import ending

LINKS = ("auto", "softmax", "sigmoid", "identity")


class PictureNetwork:
    """Called on a batch, it gives probabilities, where the network's outputs can be read as such."""

    def __init__(self, net: Any, first: Array, link: str) -> None:
        check_choice("link", link, LINKS)
        self.network = network = Network(net)
        tape = network.record(network.batch(as_tensor(first, "images")))
        self.returns, count = ending(tape)[0], tape.nodes[-1].value.numel()
        if link == "auto":
            link = "softmax" if count > 1 and self.returns != "probability" else "identity"
        self.link = link
        self.gives_probabilities = link != "identity" or self.returns == "probability"

    def __call__(self, batch: Array) -> Floats:
        values = self.network.predict(as_tensor(batch, "images"))
        if self.link == "identity":
            return values
        return np.asarray(softmax(values, axis=1) if self.link == "softmax" else expit(values))


def as_arrays(images: Any) -> Any:
    """Tensors, alone or in a list, as NumPy arrays."""
    if isinstance(images, list | tuple):
        return [as_arrays(image) for image in images]
    if not isinstance(images, torch.Tensor):
        return images
    return (
        images.detach()
        .to("cpu", torch.float32 if images.dtype == torch.bfloat16 else None, copy=True)
        .numpy()
    )
