"""Pictures and a PyTorch network: Deep SHAP and LRP beside LIME, and a test of which is the more faithful."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.deep import DeepShap, NoRuleError, Relevance, deep_shap, expected_gradients, lrp
from xai_widgets.deep.adapters.pictures import PictureNetwork, as_arrays
from xai_widgets.errors import check_choice
from xai_widgets.explainers.images import METHODS, ImageExplainer, Picture, listed
from xai_widgets.explainers.items import Parts
from xai_widgets.methods.lime.local_fit import Fitting
from xai_widgets.models.heads import Head, comes_from
from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.runtime.work import Recent

_MOST_OUTPUTS = 10
_SMALL_SIDE = 32
_PATCHES_A_SIDE = 14
_RANDOM_ORDERS = 5


class NetworkExplainer(ImageExplainer):
    """Made by `explain_images` for a PyTorch network."""

    deleted = np.array([0, 1, 2, 3, 5, 7, 10, 15, 20, 25, 30, 35, 40, 45, 50]) / 100
    """The shares of a picture that a deletion curve hides."""

    def __init__(
        self,
        net: Any,
        images: Any,
        background: Any,
        class_names: Sequence[Hashable] | None,
        link: str,
        seed: int,
        show: Callable[[Any], Any],
    ) -> None:
        images = _prepared(images, "images")
        self._background = None if background is None else _prepared(background, "background")
        self._link = link
        self._first = images[:1]
        self._maps = Recent(512)
        self._net = PictureNetwork(net, self._first, link)
        head = Head(self._respond, probabilities=self._net.gives_probabilities)
        super().__init__(net, list(images), None, class_names, seed, show, head)
        if self._background is not None:
            if self._background.shape[1:] != images.shape[1:]:
                raise ValueError(
                    f"The background's images have shape {self._background.shape[1:]}, but the images have "
                    f"{images.shape[1:]}. Prepare both in the same way."
                )
            self._cover = Picture(self._background.mean(axis=0)).pixels

    def _respond(self, batch: Array) -> Floats:
        return self._net(batch)

    def _forget(self) -> None:
        super()._forget()
        self._net = PictureNetwork(self._model, self._first, self._link)
        self._maps = Recent(512)

    def responses(self, i: int) -> Floats:
        """Per output: its probability, where the network gives those."""
        self.notice_refit()
        return np.asarray(self._ask(self.item(i)[None])[0])

    def shap(self, i: int = 0, *, outputs: Any = None, method: str = "auto") -> DeepShap:
        """Deep SHAP for the image at that position: `values` is outputs × the image's shape.

        ``outputs`` lists classes; by default all, or the ten likeliest of more. ``method`` is ``"deep_shap"``,
        ``"expected_gradients"``, or ``"auto"``: the first, unless the network holds an operation with no rule.
        """
        check_choice("method", method, ("auto", "deep_shap", "expected_gradients"))
        self.notice_refit()
        if outputs is None:
            positions = sorted(np.argsort(-self.responses(i), kind="stable")[:_MOST_OUTPUTS])
        else:
            names = outputs if pd.api.types.is_list_like(outputs) else [outputs]
            positions = [self.outputs.position(name) for name in names]
        image = self.item(i)[None]
        picture = Picture(self.item(i))
        background = self._background
        notes = []
        if background is None:
            background = picture.covered(
                np.zeros((1, *picture.pixels.shape[:2]), bool), picture.typical_colour()
            )
            notes.append("the background is the picture's most typical colour")
        result = None
        with self._lock:
            try:
                if method != "expected_gradients":
                    result = deep_shap(self._net.network, image, background, outputs=positions)
            except NoRuleError as refusal:
                if method != "auto":
                    raise
                notes.append(refusal.reason)
            if result is None:
                result = expected_gradients(
                    self._net.network, image, background, outputs=positions, seed=self._seed
                )
        labels = tuple(self.outputs.labels[position] for position in positions)
        units = self._net.returns or ("network output" if self._net.link == "identity" else "logit")
        return replace(
            result,
            values=result.values[0],
            prediction=result.prediction[0],
            stderr=None if result.stderr is None else result.stderr[0],
            outputs=labels,
            output=labels,
            units=units,
            quantity=units,
            note="; ".join(notes),
        )

    def lrp(self, i: int = 0, *, output: Hashable = None, rule: Any = "auto") -> Relevance:
        """LRP for the image at that position, by default for its likeliest class: `values` is shaped like it."""
        self.notice_refit()
        position = int(self.responses(i).argmax()) if output is None else self.outputs.position(output)
        with self._lock:
            result = lrp(self._net.network, self.item(i)[None], position, rule=rule)
        label = self.outputs.labels[position]
        units = result.units if self._net.link == "identity" else "logit"
        return result.first(output=label, units=units, quantity=f"{units} of {label}")

    def maps(
        self, i: int, method: str, outputs: Sequence[Hashable], **settings: Any
    ) -> tuple[Floats, list[Any]]:
        """Outputs × height × width, and the results that they come from.

        The settings are LRP's ``rule``, and LIME's ``segments`` and ``n_samples``.
        """
        check_choice("method", method, METHODS)
        self.notice_refit()
        picture = Picture(self.item(i))
        results: list[Any]
        if method == "lime":
            regions = self.regions(i, settings.get("segments"))
            options = (settings.get("n_samples", 1_000), 0.25, Fitting(len(regions.names)))
            results = [self.lime_of(regions, output, *options) for output in outputs]
            return np.stack([result.heat for result in results]), results
        if method == "shap":
            results = [self._maps.get((i, tuple(outputs)), lambda: self.shap(i, outputs=outputs))]
            return np.stack([picture.per_pixel(values) for values in results[0].values]), results
        results = [self.lrp(i, output=output, rule=settings.get("rule", "auto")) for output in outputs]
        return np.stack([picture.per_pixel(result.values) for result in results]), results

    def deletion(
        self, i: int = 0, *, output: Hashable = None, methods: Sequence[str] = METHODS
    ) -> pd.DataFrame:
        """The prediction as the pixels that each method credits most are hidden, by the share that is hidden.

        The faster a method's column falls below ``random``, the more faithful it is to the network here.
        """
        output = self.outputs.labels[self.responses(i).argmax()] if output is None else output
        heats = {method: self.maps(i, method, [output])[0][0] for method in methods} | {"random": None}
        curves = {name: self.deleting(i, heat, self.outputs.position(output)) for name, heat in heats.items()}
        return pd.DataFrame(curves, pd.Index(self.deleted, name="hidden"))

    def deleting(self, i: int, heat: Floats | None, output: int) -> Floats:
        """The response at each share of `deleted`: by falling heat or, without one, over a few random orders."""
        patches = _Patches(Picture(self.item(i)), self._cover)
        count = len(patches.names)
        orders = np.random.default_rng(self._seed).random((_RANDOM_ORDERS, count)).argsort(axis=1)
        if heat is not None:  # ties, as within one of LIME's regions, go in a random order
            means = np.bincount(patches.of_pixel.ravel(), heat.ravel()) / np.bincount(
                patches.of_pixel.ravel()
            )
            orders = orders[:1, np.argsort(-means[orders[0]].astype(np.float32), kind="stable")]
        kept = orders.argsort(axis=1)[:, None] >= np.rint(self.deleted * count)[:, None]
        return np.asarray(
            self.respond(patches, kept.reshape(-1, count))[:, output].reshape(len(orders), -1).mean(0)
        )


class _Patches(Parts):
    """Squares, since hiding single pixels of a large picture only adds noise to it."""

    def __init__(self, picture: Picture, cover: Array | None) -> None:
        height, width = picture.pixels.shape[:2]
        side = 1 if max(height, width) <= _SMALL_SIDE else -(-max(height, width) // _PATCHES_A_SIDE)
        self.of_pixel = np.add.outer(np.arange(height) // side * -(-width // side), np.arange(width) // side)
        self.names = pd.RangeIndex(self.of_pixel.max() + 1)
        self.batch = picture.batch_size
        self._picture = picture
        self._cover = picture.typical_colour() if cover is None else cover

    def showing(self, kept: Array) -> Any:
        return self._picture.covered(kept[:, self.of_pixel], self._cover)


def _prepared(images: Any, what: str) -> Array:
    items = as_arrays(images)
    is_one = getattr(items, "ndim", 0) == 3 and items.shape[0] == 3  # a colour picture, as torch lays it out
    items = [items] if is_one else listed(items)
    if comes_from(items[0], "PIL") or np.asarray(items[0]).dtype == np.uint8:
        raise ValueError(
            f"{what} holds raw pictures, and only you know how the network wants them scaled. Pass them as it takes "
            "them, after your transforms: a float tensor of images × channels × height × width."
        )
    if len({np.shape(item) for item in items}) > 1:
        raise ValueError(f"{what} holds pictures of several sizes. Resize them as for training.")
    stacked = np.asarray(items)
    return stacked.copy() if stacked.dtype.kind == "f" else stacked.astype(np.float32)
