"""Figures hold the results' own numbers, keep users' text as text, and tell nothing that is withheld."""

from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import xai_widgets as xw
from tests.support import pictured
from xai_widgets.figures.frame import finish

PRICE = r"from $5 to $\oops"


@pytest.fixture(scope="module")
def ex():
    return pictured.heart(names={"age": PRICE, "asymptomatic": "no pain", 1: "ill"})


def blank():
    return Figure(figsize=(7, 4), layout="constrained").subplots()


def words_in(ax):
    ax.figure.savefig(BytesIO(), dpi=20)  # a broken formula raises only here
    return " | ".join(text.get_text() for text in ax.findobj(Text))


def test_every_result_draws_where_it_is_told_with_its_caption(ex):
    results = pictured.results(ex)
    figures = pyplot.get_fignums()
    exported = {each for each in vars(xw).values() if isinstance(each, type) and issubclass(each, xw.Result)}
    assert {each for each in exported if not each.__subclasses__()} == {
        *map(type, results.values()),
        xw.TextRelevance,
    }
    for name, result in results.items():
        ax = blank()
        assert result.plot(ax) is ax
        assert result.caption.split(" · ")[1] in words_in(ax).replace("\n", " "), name
    assert pyplot.get_fignums() == figures


def test_a_waterfall_leads_from_the_base_value_to_the_prediction(ex):
    result = ex.shap()
    ax = result.plot(blank(), row=120, max_columns=3)
    assert [bar.get_width() for bar in ax.patches][:3] == pytest.approx(
        result.values.loc[120].sort_values(key=abs, ascending=False)[:3]
    )
    assert ax.patches[0].get_x() == pytest.approx(result.base_value)
    assert ax.patches[-1].get_x() + ax.patches[-1].get_width() == pytest.approx(result.prediction[120])
    assert "chest_pain = no pain" in words_in(ax) and "log-odds of ill" in words_in(ax)


def test_figures_of_many_rows_hold_every_value(ex):
    result = ex.shap()
    sizes = result.values.abs().mean().sort_values(ascending=False)
    assert [bar.get_width() for bar in result.plot(blank(), kind="bar").patches] == pytest.approx(sizes[:10])
    dots = result.plot(blank()).collections[0].get_offsets()
    assert np.sort(dots[:, 0].data) == pytest.approx(np.sort(result.values[sizes.index[0]]))
    ax = result.plot(blank(), feature="age")
    assert sorted(map(tuple, ax.collections[0].get_offsets())) == sorted(
        zip(ex.X.age, result.values.age, strict=True)
    )
    assert PRICE in words_in(ax)


def test_bars_are_weighted():
    X = pd.DataFrame({"a": [0.0, 1.0, 5.0]})
    weighted = xw.explain(lambda rows: rows.a, X, sample_weight=[3, 1, 1], background=X[:1])
    assert weighted.shap().plot(blank(), kind="bar").patches[0].get_width() == pytest.approx(6 / 5)


@pytest.mark.parametrize("column", ["day", "wait", "flag", "size"])
def test_any_kind_of_column_has_an_axis(column):
    X = pd.DataFrame(
        {
            "day": pd.to_datetime(["2020-01-01", "2021-06-01", None, "2022-01-01"], utc=True),
            "wait": pd.to_timedelta([1, 50, None, 7], unit="h"),
            "flag": pd.array([True, False, None, True], "boolean"),
            "size": pd.array([1, 5, None, 9], "Int64"),
        }
    )
    ex = xw.explain(lambda rows: rows.isna().sum(axis=1) * 1.0, X)
    for ax in (ex.ice(column).plot(blank()), ex.shap().plot(blank(), feature=column)):
        assert "missing" in words_in(ax)


def test_a_choice_that_a_figure_lacks_is_refused(ex):
    with pytest.raises(ValueError, match="Did you mean 'beeswarm'"):
        ex.shap().plot(blank(), kind="beesworm")
    with pytest.raises(TypeError, match="takes no row"):
        ex.pdp("age").plot(blank(), row=120)
    with pytest.raises(ValueError, match=r"evaluate\(by=column\)"):
        ex.evaluate().plot(blank(), kind="groups")


def test_every_view_has_a_picture_that_tells_nothing_withheld(ex):
    names = [f"secret {i}" for i in range(len(ex.X))]
    X = ex.X.assign(name=names).set_index("name", drop=False)
    model = ex.context.model.estimator
    y = xw.datasets.heart_disease()[1][100:].to_numpy()
    wrapped = make_pipeline(FunctionTransformer(lambda rows: rows.drop(columns="name")), model)
    for view in pictured.views(xw.explain(wrapped, X, y, reference=X[:100])):
        ax = blank()
        words = view.wait()._draw_picture(ax)
        finish(ax, words)
        assert "Not computed" not in words.caption, view
        assert "secret" not in words_in(ax), view
        view.close()


@pytest.mark.parametrize("name", ["x.png", "report", "report.html.txt"])
def test_only_html_is_written(ex, tmp_path, name):
    with pytest.raises(ValueError, match=r"must end in \.html"):
        xw.to_html(ex, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_report_keeps_labels_out_of_its_figures(ex, tmp_path):
    pages = []
    for labels in (False, True):
        report = xw.to_html([ex.shap([120]), xw.ImportancePlot(ex)], tmp_path / "a.html", labels=labels)
        pages.append(report.path.read_text().partition("<figure>")[2].partition("</figure>")[0])
    assert pages[0] != pages[1]
    assert (report.rows, report.figures) == (0, 1)
