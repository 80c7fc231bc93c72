"""A network as the model of pictures."""

from typing import Any

import torch

from xai_widgets.deep.graph.network import Network, as_tensor
from xai_widgets.deep.graph.operations import ending
from xai_widgets.errors import check_choice
from xai_widgets.models.outputs import Link
from xai_widgets.runtime.arrays import Array, Floats

LINKS = ("auto", "softmax", "sigmoid", "identity")


class PictureNetwork:
    """Called on a batch, it gives probabilities, where the network's outputs can be read as such."""

    def __init__(self, net: Any, first: Array, link: str) -> None:
        check_choice("link", link, LINKS)
        self.network = Network(net)
        tape, count = self.network.probe(as_tensor(first, "images"))
        self.returns = ending(tape)[0]
        if link == "auto":
            link = "softmax" if count > 1 and self.returns != "probability" else "identity"
        self.link = link
        self.gives_probabilities = link != "identity" or self.returns == "probability"

    def __call__(self, batch: Array) -> Floats:
        link = Link("logit" if self.link == "sigmoid" else self.link)
        return link(self.network.predict(as_tensor(batch, "images")))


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
