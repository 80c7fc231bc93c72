"""What an exported file holds, and what it does not."""

import gzip
import json
import re
from base64 import b64decode
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import shap
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import xai_widgets as xw

X, Y = xw.datasets.heart_disease()
X = X[["age", "cholesterol", "sex", "chest_pain"]].assign(name=[f"Name-{i}" for i in X.index], ward="Ward-7")
X.index = Y.index = [f"Patient-{i}" for i in X.index]
X.loc["Patient-200", ["cholesterol", "chest_pain"]] = 9_871, "Rare-pain"
BACKGROUND = X[:20].assign(cholesterol=7_654, chest_pain="Background-pain")
ENCODE = make_column_transformer(
    (StandardScaler(), ["age", "cholesterol"]),
    (OneHotEncoder(handle_unknown="ignore"), ["sex", "chest_pain"]),
)
MODEL = make_pipeline(ENCODE, LogisticRegression()).fit(X, Y)


def opened(path):
    """The file's text with its block unpacked, and its widgets' states by module."""
    page = Path(path).read_text()
    block = gzip.decompress(b64decode(re.search(r'id="xw-data">(.*?)<', page)[1]))
    end = 4 + int.from_bytes(block[:4], "little")

    def arrays(value):
        if "$bytes" in value:
            start, size, width = value["$bytes"]
            return np.frombuffer(block, np.uint8, size, end + start).reshape(width, -1).T.tobytes()
        return (
            np.frombuffer(value["buffer"], value["dtype"]).reshape(value["shape"])
            if "buffer" in value
            else value
        )

    states = {}
    for widget in json.loads(block[4:end], object_hook=arrays)["widgets"].values():
        states[widget["module"] or ("link" if "table" in widget["state"] else "feed")] = widget["state"]
    return page + block[4:end].decode(), states


def every_array(value):
    if isinstance(value, dict | list):
        return [
            array
            for each in (value.values() if isinstance(value, dict) else value)
            for array in every_array(each)
        ]
    return [value] if isinstance(value, np.ndarray) else []


def test_only_the_rows_and_columns_asked_for_go_in_with_the_notebooks_numbers(tmp_path):
    ex = xw.explain(MODEL, X, Y, background=BACKGROUND)
    rows = X.index[50:150]
    ex.selection.set(["Patient-60", "Patient-200"])
    report = xw.to_html(ex, tmp_path / "a.html", rows=rows)
    text, states = opened(report.path)
    assert not re.search("Patient-|Name-|Ward-|Rare-pain|Background-pain|LogisticRegression", text)
    assert not any(
        np.isin(array, (9_871, 7_654)).any() for array in every_array(states) if array.dtype != "uint16"
    )
    assert (report.rows, report.columns, report.withheld) == (100, tuple(X.columns[:4]), ("name", "ward"))
    assert all(
        words in repr(report)
        for words in ("100 rows, numbered from 0, and their outcomes", "'age'", "'name'")
    )
    order = states["link"]["table"]["positions"]
    assert states["link"]["table"]["labels"].tolist() == order.tolist()
    np.testing.assert_allclose(
        states["feed"]["_data"]["values"], ex.shap(rows).values.iloc[order, :4], atol=1e-6
    )
    assert states["link"]["selection"]["focus"] == 10
    assert (
        set(states) & {"what-if", "lime", "subgroup"} == set()
        and "need Python: the rule for a selection" in text
    )
    assert ex.shared == {} and ex.selection.focus == "Patient-60"


def test_labels_and_unused_columns_go_in_when_asked_for(tmp_path):
    ex = xw.explain(MODEL, X, Y)
    report = xw.to_html(xw.PerformancePlot(ex, cutoff=0.3, by="ward"), tmp_path / "a.html", labels=True)
    text, states = opened(report.path)
    assert "Patient-302" in text and "Ward-7" in text and "Name-" not in text
    assert (states["performance"]["cutoff"], states["performance"]["by"]) == (0.3, 4)
    report = xw.to_html(xw.ForcePlot(ex), tmp_path / "a.html", keep="name")
    assert "Name-1" in opened(report.path)[0] and report.withheld == ("ward",) and not report.outcomes


@pytest.mark.parametrize(
    "view", [xw.ImportancePlot, xw.InteractionPlot, xw.SurrogateTree, xw.LimePlot, xw.WhatIf]
)
def test_a_view_that_shows_no_table_holds_none(tmp_path, view):
    report = xw.to_html(view(xw.explain(MODEL, X, Y)), tmp_path / "a.html", labels=True)
    text, states = opened(report.path)
    assert report.rows == (view in (xw.LimePlot, xw.WhatIf)) == text.count("Patient-")
    long = [array for array in every_array(states) if len(array) >= len(X)]
    assert all((np.diff(array.astype(float), axis=0) >= 0).all() for array in long)


def test_a_failed_export_leaves_the_file_as_it_was(tmp_path, monkeypatch):
    path = tmp_path / "a.html"
    is_broken = False
    path.write_text("earlier")
    ex = xw.explain(lambda rows: rows.age / (not is_broken), X[["age", "sex"]])
    is_broken = True
    with pytest.raises(ValueError, match="NaN or infinity"):
        xw.to_html(ex, path)
    is_broken = False

    def full_disk(self, data):
        self.write_text("half")
        raise OSError("No space left")

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    with pytest.raises(OSError, match="No space"):
        xw.to_html(ex, path)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("a.html", "earlier")]
    with pytest.raises(FileNotFoundError, match="does not exist"):
        xw.to_html(ex, tmp_path / "no" / "a.html")
    with pytest.raises(TypeError, match="not a dict"):
        xw.to_html([ex, {}], path)


@pytest.mark.parametrize("kind", ["array", "polars", "groups", "given", "one row"])
def test_every_kind_of_explainer_exports(tmp_path, kind):
    numbers = X[["age", "cholesterol"]].assign(male=X.sex == "male", female=X.sex == "female").astype(float)
    table = {"array": numbers.to_numpy(), "polars": pl.from_pandas(numbers)}.get(kind, numbers)
    model = LogisticRegression(max_iter=999).fit(table, Y.to_numpy())
    ex = xw.explain(
        model, table, Y.to_numpy(), groups={"sex": ["male", "female"]} if kind == "groups" else None
    )
    ex = xw.from_shap(shap.LinearExplainer(model, table)(table)) if kind == "given" else ex
    mask = np.arange(len(X)) == 7 if kind == "one row" else np.arange(len(X)) % 3 == 0
    states = opened(xw.to_html(ex, tmp_path / "a.html", rows=mask).path)[1]
    expected = ex.shap(mask).values.iloc[states["link"]["table"]["positions"]]
    np.testing.assert_allclose(states["feed"]["_data"]["values"], expected, atol=1e-5)


def test_without_widgets_a_cell_shows_a_short_summary():
    ex = xw.explain(MODEL, X, Y)
    assert ex._repr_mimebundle_()[0]["text/plain"].splitlines() == [
        "Dashboard: Linked views of why each row got its prediction, what matters, what acts together, and how good "
        "the model is.",
        "Explainer of Pipeline: 303 rows, 6 columns. It explains the probability of class 1.",
        "Run the notebook to see this view.",
    ]
    assert (
        xw.TaxiLab()
        ._repr_mimebundle_()["text/plain"]
        .startswith("TaxiLab: Every order in which three riders")
    )
