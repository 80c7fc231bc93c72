"""LIME for images: which regions move the prediction."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.errors import TooLargeError, check_count
from xai_widgets.explainers.items import ItemExplainer, Parts
from xai_widgets.figures import curves
from xai_widgets.figures.frame import Axes
from xai_widgets.methods.lime.local_fit import Fitting, Lime
from xai_widgets.methods.result import Choice
from xai_widgets.runtime.arrays import Array, Floats

METHODS = ("shap", "lrp", "lime")
MAX_PIXELS = 50_000_000
MAX_SEGMENTS = 1_000
_BATCH_BYTES = 32_000_000
_BATCH_IMAGES = 256
_SEGMENTED_SIDE = 512
_CHANNELS = (1, 3, 4)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ImageLime(Lime):
    """Which regions move the prediction for one image.

    `ImageExplainer.lime` returns it. It also has the attributes of every `Lime`.

    Attributes
    ----------
    segments : numpy.ndarray
        Height × width: each pixel's region, which is its label in `weights`.

    Examples
    --------
    >>> import xai_widgets as xw
    >>> from sklearn.datasets import load_digits
    >>> digits = xw.explain_images(lambda batch: batch[:, :4].mean(axis=(1, 2)), load_digits().images)
    >>> digits.lime(0).segments.shape
    (8, 8)
    """

    segments: Array
    _colours: Array

    def _draw(self, ax: Axes, choice: Choice) -> str:
        curves.picture(ax, self.heat, self._colours, quantity="the region's weight")
        return self._title()

    @property
    def heat(self) -> Floats:
        """Height × width: the weight of each pixel's region."""
        by_region = self.weights.reindex(range(self.segments.max() + 1), fill_value=0.0)
        return np.asarray(by_region.to_numpy()[self.segments])


def is_pil_image(image: Any) -> bool:
    """Without importing Pillow, which is optional."""
    return hasattr(image, "getbands")


class Picture:
    """One image, with a way to and from height × width × channels."""

    def __init__(self, image: Any) -> None:
        self._original = image.copy() if is_pil_image(image) else None
        array = np.array(image)
        self._array = array
        self._channels_first = (
            array.ndim == 3 and array.shape[0] in _CHANNELS and array.shape[2] not in _CHANNELS
        )
        if array.ndim not in (2, 3) or array.dtype.kind not in "buif" or not array.size:
            raise ValueError(
                "An image must be an array of numbers, height × width with or without channels, not "
                f"of shape {array.shape} and dtype {array.dtype}."
            )
        self.pixels = np.moveaxis(array, 0, -1) if self._channels_first else np.atleast_3d(array)
        if not np.isfinite(array).all():
            raise ValueError(
                "The image holds NaN or infinity. Replace them first, for example with np.nan_to_num."
            )
        if array.size > MAX_PIXELS:
            raise TooLargeError(
                f"The image has {array.size:,} values; the limit is {MAX_PIXELS:,}. Scale it down."
            )

    def batch(self, variants: Array) -> Any:
        """Variants × height × width × channels, in the form in which the image was given."""
        arrays = np.moveaxis(variants, -1, 1) if self._channels_first else variants
        arrays = np.ascontiguousarray(arrays).reshape(len(variants), *self._array.shape)
        if self._original is None:
            return arrays
        images = [self._original.copy() for _ in arrays]
        for image, array in zip(images, arrays, strict=True):
            image.frombytes((np.packbits(array, axis=1) if image.mode == "1" else array).tobytes())
        return images

    @property
    def batch_size(self) -> int:
        return int(np.clip(_BATCH_BYTES // self.pixels.nbytes, 1, _BATCH_IMAGES))

    def covered(self, shown: Array, cover: Array) -> Any:
        """A batch of variants, given as variants × height × width, that show the cover where a pixel is not shown."""
        return self.batch(np.where(shown[..., None], self.pixels, cover))

    def typical_colour(self) -> Array:
        """The pixel nearest the median colour, which is the backdrop in most pictures."""
        flat = self.pixels.reshape(-1, self.pixels.shape[2])
        flat = flat[:: 1 + len(flat) // 100_000]
        return np.asarray(flat[np.abs(flat - np.median(flat.astype(float), axis=0)).sum(axis=1).argmin()])

    def per_pixel(self, values: Floats) -> Floats:
        """Values shaped like the image, summed over its channels."""
        return values if values.ndim == 2 else np.asarray(values.sum(axis=0 if self._channels_first else 2))

    def colours(self, most: int) -> tuple[Array, int]:
        """As RGB bytes no larger than `most` a side, and the step between the pixels taken."""
        step = -(-max(self.pixels.shape[:2]) // most)
        pixels = self.pixels
        if self._original is not None and self._original.mode[0] not in "FI":
            pixels = np.asarray(self._original.convert("RGB"))
        pixels = pixels[::step, ::step]
        channels = [0, 1, 2] if pixels.shape[2] >= 3 else [0, 0, 0]
        values = pixels[..., channels].astype(float)
        low = values.min()
        high = values.max()
        if pixels.dtype != np.uint8 or high < 64:
            if low >= 0 and 0.25 < high <= 1:
                low = 0
                high = 1
            values = 255 * (values - low) / (high - low or 1)
        return values.round().astype(np.uint8), step


class Regions(Parts):
    def __init__(self, picture: Picture, segments: Any, cover: Array | None) -> None:
        pixels = picture.pixels
        found = np.asarray(segments) if np.ndim(segments) else _superpixels(picture, segments)
        if found.shape != pixels.shape[:2]:
            raise ValueError(
                f"segments has shape {found.shape}, but the image is {pixels.shape[:2]}. Give a label per pixel."
            )
        labels, codes = np.unique(found, return_inverse=True)
        if not 2 <= len(labels) <= MAX_SEGMENTS:
            raise ValueError(
                f"This image falls into {len(labels):,} region(s), and LIME needs from 2 to {MAX_SEGMENTS:,}. "
                "Pass a larger image, another number of segments, or an array of your own as segments=."
            )
        if cover is None:
            cover = picture.typical_colour()
        elif cover.shape != pixels.shape:
            raise ValueError(
                f"The background's images have shape {cover.shape}, but this one has {pixels.shape}."
            )
        self._cover = (cover if pixels.dtype.kind == "f" else np.rint(cover)).astype(pixels.dtype)
        if (pixels == self._cover).all():
            raise ValueError(
                "This image is all of one colour, so hiding a region changes nothing. Pass a "
                "background= to hide it with."
            )
        self.picture = picture
        self.segments = codes.reshape(found.shape)
        self.names = pd.RangeIndex(len(labels), name="region")
        self.key = sha256(pixels.tobytes() + self.segments.tobytes()).digest()
        self.batch = picture.batch_size

    def showing(self, shown: Array) -> Any:
        return self.picture.covered(shown[:, self.segments], self._cover)


def _superpixels(picture: Picture, count: int | None) -> Array:
    try:
        from skimage.segmentation import slic
    except ImportError as error:
        raise ImportError(
            "Superpixels need scikit-image. Install it with: pip install scikit-image"
        ) from error
    height, width = picture.pixels.shape[:2]
    count = max(1, min(50, height * width // 4)) if count is None else count
    check_count("segments", count, 1, MAX_SEGMENTS)
    colours, step = picture.colours(_SEGMENTED_SIDE)
    # In a noisy picture the regions crumble and are merged into a few. Squarer ones hold together.
    for compactness in (15, 60, 1e4):
        found = slic(colours, count, compactness, sigma=min(1, min(colours.shape[:2]) / 64), start_label=0)
        if found.max() + 1 >= count / 2:
            break
    return np.asarray(found.repeat(step, axis=0).repeat(step, axis=1)[:height, :width])


def listed(images: Any) -> Sequence[Any]:
    shape: Any = getattr(images, "shape", ())
    is_single = is_pil_image(images) or len(shape) == 2 or (len(shape) == 3 and shape[2] in _CHANNELS)
    if is_single:
        return [images]
    items: Sequence[Any] = images if shape else list(images)
    if not len(items):
        raise ValueError("images is empty. Pass at least one.")
    return items


class ImageExplainer(ItemExplainer):
    """A model of images, and the images to explain.

    `explain_images` makes it. As a cell's last line it shows an `ImagePlot`.

    Examples
    --------
    >>> import xai_widgets as xw
    >>> from sklearn.datasets import load_digits
    >>> xw.explain_images(lambda batch: batch.mean(axis=(1, 2)), load_digits().images[:5])
    <ImageExplainer: 5 images>
    """

    noun = "image"
    _opens_with = "lime"

    def __init__(
        self,
        model: Any,
        images: Any,
        background: Any,
        *,
        class_names: Sequence[Hashable] | None,
        seed: int,
        view: Callable[[Any], Any],
    ) -> None:
        self._cover: Array | None = None
        if background is not None:
            others = listed(background)
            total = sum(Picture(other).pixels.astype(float) for other in others)
            self._cover = np.asarray(total / len(others))
        super().__init__(model, listed(images), class_names=class_names, seed=seed, view=view)

    def _first_batch(self) -> Any:
        first = Picture(self.items[0])
        return first.batch(first.pixels[None].copy())

    def shap(self, i: int = 0) -> Any:
        """Raise an error that says what Deep SHAP and LRP need.

        :meta private:
        """
        raise TypeError(
            "Deep SHAP and LRP need the torch.nn.Module itself, not a function. Pass it, or use .lime(i)."
        )

    lrp = shap

    def lime(
        self,
        i: int = 0,
        *,
        output: Hashable = None,
        n_features: int = 10,
        n_samples: int = 1_000,
        segments: Any = None,
        kernel_width: float = 0.25,
        selection: str = "highest_weights",
        surrogate: str = "linear",
    ) -> ImageLime:
        """Fit a small model to the big one's answers as regions of one image are hidden.

        Parameters
        ----------
        i : int, default 0
            The image's position.
        output : class label or output name, optional
            By default the second of two classes, or else the one that is predicted.
        n_features : int, default 10
            How many regions the explanation names.
        n_samples : int, default 1000
            How many partly hidden images the model is asked about.
        segments : int or array, optional
            About how many regions to cut, or a label for each pixel. By default 50, or fewer for a small image.
        kernel_width : float, default 0.25
            How fast a sample's weight falls with its cosine distance from the whole image.
        selection : {"highest_weights", "forward", "lasso_path", "tree"}, default "highest_weights"
            How the regions are chosen.
        surrogate : {"linear", "tree"}, default "linear"
            The kind of small model.

        Returns
        -------
        ImageLime
            Each of its `weights` is what showing a region adds, and `heat` spreads them over the pixels.

        Examples
        --------
        >>> import xai_widgets as xw
        >>> from sklearn.datasets import load_digits
        >>> digits = xw.explain_images(lambda batch: batch[:, :4].mean(axis=(1, 2)), load_digits().images)
        >>> top_and_bottom = [[0] * 8] * 4 + [[1] * 8] * 4
        >>> int(digits.lime(0, segments=top_and_bottom).weights.idxmax())
        0
        """
        self._notice_change()
        fitting = Fitting(n_features, selection, surrogate)
        return self._lime_of(self._regions(i, segments), output, n_samples, kernel_width, fitting)

    def _regions(self, i: int, segments: Any = None) -> Regions:
        return Regions(Picture(self._item(i)), segments, self._cover)

    def _lime_of(
        self, regions: Regions, output: Hashable, n_samples: int, kernel_width: float, fitting: Fitting
    ) -> ImageLime:
        cover = "its most typical colour" if self._cover is None else "the background's mean"
        return ImageLime(
            segments=regions.segments,
            _colours=regions.picture.colours(_SEGMENTED_SIDE)[0],
            note=f"{len(regions.names)} regions, hidden with {cover}",
            **self._lime(regions, output, n_samples, kernel_width, fitting),
        )
