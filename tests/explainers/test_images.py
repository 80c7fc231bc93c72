import sys

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import xai_widgets as xw


def scene():
    image = np.random.default_rng(0).integers(60, 90, (48, 64, 3), np.uint8)
    image[8:20, 40:54] = (250, 240, 230)
    return image


FORMS = {
    "colour": (lambda image: image[None], lambda batch: batch.mean(axis=3)),
    "a single image": (lambda image: image, lambda batch: batch.mean(axis=3)),
    "a list": (lambda image: [image, image[:30]], lambda batch: batch.mean(axis=3)),
    "float": (lambda image: image[None].astype("float32") / 255, lambda batch: 255 * batch.mean(axis=3)),
    "standardised": (lambda image: image[None] / 50 - 2, lambda batch: 50 * (batch.mean(axis=3) + 2)),
    "grey": (lambda image: image[None, ..., 0], lambda batch: batch),
    "grey with a channel": (lambda image: image[None, ..., :1], lambda batch: batch[..., 0]),
    "channels first": (lambda image: image.transpose(2, 0, 1)[None], lambda batch: batch.mean(axis=1)),
    **{
        f"PIL {mode}": (
            lambda image, mode=mode: [Image.fromarray(image).convert(mode, dither=0)],
            lambda batch: np.array([each.convert("L") for each in batch]),
        )
        for mode in ("RGB", "L", "RGBA", "P", "1")
    },
}


@pytest.mark.parametrize(("wrap", "brightness"), FORMS.values(), ids=FORMS)
def test_a_planted_patch_is_found_and_the_model_gets_the_layout_it_was_given(wrap, brightness):
    images = wrap(scene())
    given = images if np.ndim(images[0]) == 2 and np.shape(images)[-1] == 3 else images[0]

    def model(batch):
        assert (type(batch[0]), np.shape(batch[0]), np.asarray(batch[0]).dtype) == (
            type(given),
            np.shape(given),
            np.asarray(given).dtype,
        )
        share = (brightness(batch)[:, 8:20, 40:54] > 150).mean(axis=(1, 2))
        return np.column_stack([share, (1 - share) / 2, (1 - share) / 2])

    result = xw.explain_images(model, images, class_names=["lamp", "b", "c"]).lime(0)
    assert (result.output, result.prediction, result.segments.shape) == ("lamp", 1, (48, 64))
    outside = np.ones((48, 64), bool)
    outside[4:24, 34:60] = False
    assert result.heat[10:18, 42:52].min() > 0.05 > 10 * np.abs(result.heat[outside]).mean()
    assert result.fidelity > 0.99


def test_segments_follow_a_small_images_size():
    digits = load_digits()
    model = LogisticRegression(max_iter=300).fit(digits.data / 16, digits.target)
    ex = xw.explain_images(
        lambda batch: model.predict_proba(batch.reshape(len(batch), 64) / 16), digits.images[:10]
    )
    for i in (0, 7):
        result = ex.lime(i)
        assert (result.output, result.segments.shape) == (i, (8, 8))
        assert 6 <= result.segments.max() + 1 <= 20


def test_batches_are_bounded_and_a_background_hides():
    sizes = []
    image = np.random.default_rng(0).random((600, 600, 3))

    def model(batch):
        sizes.append(batch.nbytes)
        return batch[:, :300].mean(axis=(1, 2, 3))

    halves = np.arange(600)[:, None].repeat(600, axis=1) // 100
    result = xw.explain_images(model, image, background=np.zeros((2, 600, 600, 3))).lime(
        segments=halves, n_samples=100
    )
    assert max(sizes) <= 32e6
    assert result.weights.sort_index().tolist() == pytest.approx([1 / 6] * 3 + [0] * 3, abs=0.002)


def test_clear_messages(monkeypatch):
    def mean(batch):
        return batch.reshape(len(batch), -1).mean(axis=1)

    with pytest.raises(ValueError, match="1 region"):
        xw.explain_images(mean, np.array([[0.0, 1.0]])).lime(0)
    with pytest.raises(ValueError, match="one colour"):
        xw.explain_images(mean, np.zeros((16, 16))).lime(0)
    monkeypatch.setitem(sys.modules, "skimage.segmentation", None)
    with pytest.raises(ImportError, match="pip install scikit-image"):
        xw.explain_images(mean, scene()).lime(0)
