"""Pictures and a PyTorch network: Deep SHAP and LRP beside LIME, and a test of which is the more faithful."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, cast

import numpy as np
import pandas as pd

from xai_widgets.deep import DeepShap, NoRuleError, Relevance, deep_shap, expected_gradients, lrp
from xai_widgets.deep.adapters import pretrained
from xai_widgets.deep.adapters.pictures import PictureNetwork, as_arrays
from xai_widgets.errors import check_choice
from xai_widgets.explainers.images import METHODS, ImageExplainer, Picture, is_pil_image, listed
from xai_widgets.explainers.items import Parts
from xai_widgets.methods.lime.local_fit import Fitting
from xai_widgets.models.adapters import Head
from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.runtime.locks import calling_model

_MOST_OUTPUTS = 10
_DRAWN_SIDE = 512
_SMALL_SIDE = 32
_PATCHES_A_SIDE = 14
_BATCH_NUMBERS = 1_200_000


class NetworkExplainer(ImageExplainer):
    """A PyTorch network of images, and the images to explain.

    `explain_images` makes it. Beside `lime` it has `shap`, `lrp`, and `deletion` to test which is the most faithful.

    Examples
    --------
    >>> import torch
    >>> import xai_widgets as xw
    >>> net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 3))
    >>> xw.explain_images(net, torch.rand(5, 1, 8, 8))
    <NetworkExplainer: 5 images>
    """

    deleted = np.array([0, 1, 2, 3, 5, 7, 10, 15, 20, 25, 30, 35, 40, 45, 50]) / 100
    """The points of a deletion curve."""

    def __init__(
        self,
        net: Any,
        images: Any,
        background: Any,
        *,
        class_names: Sequence[Hashable] | None,
        link: str,
        processor: Any,
        seed: int,
        view: Callable[[Any], Any],
    ) -> None:
        link = pretrained.link_of(net, link)
        class_names = pretrained.class_names_of(net) if class_names is None else class_names
        processor = pretrained.processor_of(net) if processor is None else processor
        images = _prepared(images, "images", processor)
        self._background = None if background is None else _prepared(background, "background", processor)
        self._link = link
        self._most_variants = max(1, _BATCH_NUMBERS // images[0].size)
        self._opens_with = "shap" if processor is None else "lrp"
        """On photographs, Deep SHAP's map is speckled."""
        super().__init__(net, list(images), None, class_names=class_names, seed=seed, view=view)
        if self._background is not None:
            if self._background.shape[1:] != images.shape[1:]:
                raise ValueError(
                    f"The background's images have shape {self._background.shape[1:]}, but the images have "
                    f"{images.shape[1:]}. Prepare both in the same way."
                )
            self._cover = Picture(self._background.mean(axis=0)).pixels

    def _read_head(self) -> Head:
        self._net = PictureNetwork(self._model, self._first_batch(), self._link)
        return Head(self._net, probabilities=self._net.gives_probabilities, live=self._respond_live)

    def _respond_live(self, batch: Array) -> Floats:
        return self._net.as_it_is_now(self._model)(batch)

    def _responses(self, i: int) -> Floats:
        """Per output: its probability, where the network gives those."""
        return np.asarray(self._call(self._net, self._item(i)[None])[0])

    def shap(
        self, i: int = 0, *, outputs: Any = None, method: str = "auto", n_samples: int = 512
    ) -> DeepShap:
        """Compute Deep SHAP values for one image.

        Parameters
        ----------
        i : int, default 0
            The image's position.
        outputs : list of classes, optional
            By default all, or the ten likeliest of more.
        method : {"auto", "deep_shap", "expected_gradients"}, default "auto"
            "auto" takes Deep SHAP, unless the network holds an operation that has no rule.
        n_samples : int, default 512
            For expected gradients: how many gradients are taken.

        Returns
        -------
        xai_widgets.deep.DeepShap
            Its `values` are outputs × the image's shape.

        Examples
        --------
        >>> import torch
        >>> import xai_widgets as xw
        >>> net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 3))
        >>> xw.explain_images(net, torch.rand(5, 1, 8, 8)).shap(0).values.shape
        (3, 1, 8, 8)
        """
        check_choice("method", method, ("auto", "deep_shap", "expected_gradients"))
        self._notice_change()
        return self._shap(i, outputs, method, n_samples)

    def lrp(self, i: int = 0, *, output: Hashable = None, rule: Any = "auto") -> Relevance:
        """Compute layer-wise relevance for one image.

        Parameters
        ----------
        i : int, default 0
            The image's position.
        output : class label, optional
            By default the likeliest.
        rule : str, rule or dict, default "auto"
            As in `xai_widgets.deep.lrp`.

        Returns
        -------
        xai_widgets.deep.Relevance
            Its `values` are shaped like the image.

        Examples
        --------
        >>> import torch
        >>> import xai_widgets as xw
        >>> net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 3))
        >>> xw.explain_images(net, torch.rand(5, 1, 8, 8)).lrp(0, output=2).values.shape
        (1, 8, 8)
        """
        # Nothing is remembered, so the weights as they are now spare the pass that would check for a change.
        self._notice_refit()
        return self._lrp(self._net.as_it_is_now(self._model), i, output, rule)

    def deletion(
        self, i: int = 0, *, output: Hashable = None, methods: Sequence[str] = METHODS, n_samples: int = 1_000
    ) -> pd.DataFrame:
        """Trace the prediction as the pixels that each method credits most are hidden.

        The faster a method's column falls below `random`, the more faithful it is to the network on this image.

        Parameters
        ----------
        i : int, default 0
            The image's position.
        output : class label, optional
            By default the likeliest.
        methods : list of {"shap", "lrp", "lime"}
            By default all three.
        n_samples : int, default 1000
            How many partly hidden images LIME asks the model about. Expected gradients take half as many gradients.

        Returns
        -------
        pandas.DataFrame
            By the share of the image that is hidden: a column for each method, and `random`.

        Examples
        --------
        >>> import torch
        >>> import xai_widgets as xw
        >>> net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 3))
        >>> list(xw.explain_images(net, torch.rand(5, 1, 8, 8)).deletion(0, methods=["lrp"]))
        ['lrp', 'random']
        """
        self._notice_change()
        output = self.outputs.labels[self._responses(i).argmax()] if output is None else output
        position = self.outputs.position(output)
        curves = {}
        for method in methods:
            heats, _ = self._maps(i, method, [output], n_samples=n_samples)
            curves[method] = self._deletion_curve(i, heats[0], position)
        curves["random"] = self._deletion_curve(i, None, position)
        return pd.DataFrame(curves, pd.Index(self.deleted, name="hidden"))

    def _shap(self, i: int, outputs: Any, method: str, n_samples: int) -> DeepShap:
        if outputs is None:
            positions = sorted(np.argsort(-self._responses(i), kind="stable")[:_MOST_OUTPUTS])
        else:
            names = outputs if pd.api.types.is_list_like(outputs) else [outputs]
            positions = [self.outputs.position(name) for name in names]
        image = self._item(i)[None]
        background = self._background
        notes = []
        if background is None:
            picture = Picture(self._item(i))
            nothing_shown = np.zeros((1, *picture.pixels.shape[:2]), bool)
            background = picture.covered(nothing_shown, picture.typical_colour())
            notes.append("the background is the picture's most typical colour")
        network = self._net.network
        result = None
        with calling_model():
            try:
                if method != "expected_gradients":
                    result = deep_shap(network, image, background, outputs=positions)
            except NoRuleError as refusal:
                if method != "auto":
                    raise
                notes.append(refusal.reason)
            if result is None:
                result = expected_gradients(
                    network, image, background, outputs=positions, n_samples=n_samples, seed=self._seed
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
            _colours=self._colours(i),
        )

    def _lrp(self, net: PictureNetwork, i: int, output: Hashable, rule: Any) -> Relevance:
        position = None if output is None else self.outputs.position(output)
        with calling_model():
            result = lrp(net.network, self._item(i)[None], position, rule=rule)
        label = self.outputs.labels[cast(int, result.output)]
        units = result.units if self._net.link == "identity" else "logit"
        return result.first(
            output=label, units=units, quantity=f"{units} of {label}", _colours=self._colours(i)
        )

    def _colours(self, i: int) -> Array:
        return Picture(self._item(i)).colours(_DRAWN_SIDE)[0]

    def _maps(
        self, i: int, method: str, outputs: Sequence[Hashable], **settings: Any
    ) -> tuple[Floats, list[Any]]:
        """Outputs × height × width, and the results that they come from.

        The settings are LRP's ``rule``, and LIME's ``segments`` and ``n_samples``.
        """
        check_choice("method", method, METHODS)
        picture = Picture(self._item(i))
        n_samples = settings["n_samples"]
        results: list[Any]
        if method == "lime":
            regions = self._regions(i, settings.get("segments"))
            fitting = Fitting(len(regions.names))
            results = [self._lime_of(regions, output, n_samples, 0.25, fitting) for output in outputs]
            return np.stack([result.heat for result in results]), results
        if method == "shap":
            result = self._memory.get(
                ("shap", i, tuple(outputs), n_samples), lambda: self._shap(i, outputs, "auto", n_samples // 2)
            )
            return np.stack([picture.per_pixel(values) for values in result.values]), [result]
        results = [self._lrp(self._net, i, output, settings.get("rule", "auto")) for output in outputs]
        return np.stack([picture.per_pixel(result.values) for result in results]), results

    def _deletion_curve(self, i: int, heat: Floats | None, output: int) -> Floats:
        patches = _Patches(Picture(self._item(i)), self._cover)
        patch = patches.of_pixel.ravel()
        means = None if heat is None else np.bincount(patch, heat.ravel()) / np.bincount(patch)
        return self._hiding_curve(patches, means, output)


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

    def showing(self, shown: Array) -> Any:
        return self._picture.covered(shown[:, self.of_pixel], self._cover)


def _prepared(images: Any, what: str, processor: Any) -> Array:
    items = as_arrays(images)
    is_one = getattr(items, "ndim", 0) == 3 and items.shape[0] == 3  # a colour picture, as torch lays it out
    items = [items] if is_one else listed(items)
    if is_pil_image(items[0]) or np.asarray(items[0]).dtype == np.uint8:
        if processor is None:
            raise ValueError(
                f"{what} holds raw pictures, and only you know how the network wants them scaled. Pass your transform "
                "as processor=, or the pictures after your transforms: floats, as images × channels × height × width."
            )
        items = [pretrained.processed(processor, item) for item in items]
    elif isinstance(items[0], str | PathLike):
        raise TypeError(f"{what} holds names of files. Open them first, with PIL.Image.open.")
    if len({np.shape(item) for item in items}) > 1:
        raise ValueError(f"{what} holds pictures of several sizes. Resize them as for training.")
    stacked = np.asarray(items)
    return stacked.copy() if stacked.dtype.kind == "f" else stacked.astype(np.float32)
