"""Lets a network serve as the model of `explain_images`: it takes NumPy batches and returns probabilities."""

from copy import copy
from typing import Any

import torch

from xai_widgets.deep.graph.network import Network, as_array, as_tensor
from xai_widgets.deep.graph.operations import ending
from xai_widgets.errors import check_choice
from xai_widgets.models.outputs import Link
from xai_widgets.runtime.arrays import Array, Floats

LINKS = ("auto", "softmax", "sigmoid", "identity")


class PictureNetwork:
    """A network followed by a link function.

    With the link "auto", two or more outputs are read as logits, unless the network ends in a softmax or a sigmoid.
    `sample` is a batch on which the network's outputs are examined.
    """

    def __init__(self, net: Any, sample: Array, link: str) -> None:
        check_choice("link", link, LINKS)
        self.network = Network(net)
        tape, output_count = self.network.probe(as_tensor(sample, "images"))
        self.returns = ending(tape).returns
        if link == "auto":
            link = "softmax" if output_count > 1 and self.returns != "probability" else "identity"
        self.link = link
        self.gives_probabilities = link != "identity" or self.returns == "probability"

    def as_it_is_now(self, net: Any) -> "PictureNetwork":
        """For one call, right away."""
        other = copy(self)
        other.network = Network(net, shares_weights=True)
        return other

    def __call__(self, batch: Array) -> Floats:
        link = Link("logit" if self.link == "sigmoid" else self.link)
        images = as_tensor(batch, "images")
        if len(images) > 1:
            return link(self.network.predict(images))
        with torch.no_grad():  # one picture needs no measuring of memory
            return link(as_array(self.network(self.network.batch(images))).reshape(1, -1))


def as_arrays(images: Any) -> Any:
    """Copies tensors, alone or in a list, to NumPy arrays. Anything else is returned as it is."""
    if isinstance(images, list | tuple):
        return [as_arrays(image) for image in images]
    if not isinstance(images, torch.Tensor):
        return images
    dtype = torch.float32 if images.dtype == torch.bfloat16 else images.dtype  # NumPy has no bfloat16
    return images.detach().to("cpu", dtype, copy=True).numpy()
