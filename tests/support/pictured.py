"""One of every result and of every view, on the heart data."""

from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

import xai_widgets as xw


def heart(**options):
    X, y = xw.datasets.heart_disease()
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    model = HistGradientBoostingClassifier(max_iter=20, categorical_features="from_dtype").fit(X, y)
    return xw.explain(model, X.iloc[100:], y.iloc[100:], reference=X.iloc[:100], **options)


def reviews():
    return xw.explain_text(
        lambda texts: [0.5 + 0.3 * ("love" in text) - 0.2 * ("dull" in text) for text in texts],
        ["I love it, dull as it is: $5 or $6, 很好"],
    )


def digits():
    images = load_digits().images[:3]
    return xw.explain_images(lambda batch: batch[:, :4].mean(axis=(1, 2)), images)


def results(ex):
    ex.selection.set(ex.X.age > 60)
    return {
        "shap": ex.shap(),
        "one row": ex.shap([120]),
        "pairs": ex.shap_interactions(),
        "ice": ex.ice("age"),
        "pdp": ex.pdp("chest_pain"),
        "pair": ex.pdp(["age", "chest_pain"]),
        "ale": ex.ale("max_heart_rate"),
        "importance": ex.permutation_importance(),
        "surrogate": ex.surrogate_tree(),
        "description": ex.selection.describe(),
        "lime": ex.lime(120),
        "evaluation": ex.evaluate(),
        "errors": xw.explain(lambda rows: 200 - rows.age, ex.X[["age"]], ex.X.max_heart_rate).evaluate(),
        "groups": ex.evaluate(by="sex"),
        "counterfactuals": ex.counterfactuals(120),
        "shift": ex.shift(),
        "text": reviews().lime(0),
        "words": reviews().shap(0),
        "image": digits().lime(0),
    }


def views(ex):
    ex.selection.set(ex.X.age > 60)
    of_tables = [place.view(ex) for place in xw.widgets.dashboard.PLACES]
    X, y = xw.datasets.heart_disease()
    numbers = X[["age", "max_heart_rate"]]
    simple = xw.explain(LogisticRegression().fit(numbers, y), numbers, y)
    other = xw.explain(LogisticRegression(C=1e-4).fit(numbers, y), numbers, y)
    return [
        *of_tables,
        xw.Dashboard(ex),
        xw.compare({"simple": simple, "shrunk": other}),
        xw.LearningCurve(simple, folds=2),
        xw.SilhouettePlot(simple, k=3),
        xw.TaxiLab(),
        xw.LimeLab(),
        xw.TextPlot(reviews()),
        xw.ImagePlot(digits()),
    ]
