"""Each lesson runs, with its answers, and what its prose claims is what its cells compute."""

import ast
import inspect
import os
import re
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

from tests.support.public import public_members, public_objects

LESSONS = sorted(
    (Path(__file__).parents[2] / "notebooks/lessons").glob("*.ipynb"),
    key=lambda path: int(path.name.split("-")[0]),
)

# Per lesson: words from its prose, and an expression that must be true after its cells and answers have run.
CLAIMS = {
    1: {
        "right 87% of the time": "round(accuracy['our model'], 2) == 0.87",
        "right 76% of the time": "round(accuracy['always no'], 2) == 0.76",
        "finds about two thirds": "0.63 < trade[0.5].recall < 0.7",
        "is above 0.9": "judged[0.5].auc > 0.9",
        "buys recall with precision": "(np.sign(trade.diff(axis=1).iloc[:, 1:].T) == [-1, 1]).all(axis=None)",
        "far better on the rows": "curve.wait().scores.groupby('size').mean().eval('train - test').min() > 0.1",
        "high **variance**": "curve.verdict == 'high variance'",
        "highest for two clusters": "all(xw.SilhouettePlot(irises, k=k).wait().mean < shapes.mean for k"
        " in range(3, 9))",
        "About 0.2.": "abs(cheapest - 0.2) < 0.04",
        "high **bias**": "stump_curve.wait().verdict == 'high bias'",
    },
    2: {
        "twelve columns": "X.shape[1] == 12",
        "Capital gain, age and marital status lead": "set(alone.nlargest(3).index) == {'capital_gain',"
        " 'age', 'marital_status'}",
        "Race and country of birth hardly count": "alone[['race', 'native_country']].max() < 0.003",
        "above 99%": "(fall := leaky.permutation_importance()).baseline > 0.99",
        "one column carries everything": "fall.values['mean'].tax_paid > 0.98 * fall.values['mean'].sum()",
        "from 67% to 44%": "measures.gain[:, 'cough'].round(2).tolist() == [0.67, 0.44]",
        "B asks about the cough first": "trees['B'].context.model.final.tree_.feature[0] == 1",
        "both rank cough higher in B": "(measures.loc['B'][['shap', 'permutation']].idxmax() == 'cough').all()",
        "much more than the sum": "together.family > 1.5 * alone[family['family']].sum()",
        "age has next to no importance": "fall.values['mean'].age < 0.002",
    },
    3: {
        "starts near zero": "(mean := ex.pdp('age').values).iloc[0] < 0.05",
        "peak at about 50, and then sinks": "45 <= mean.idxmax() <= 56 and mean.iloc[-1] < mean.max() - 0.04",
        "married mostly run far above": "(by := ex.ice('age',"
        " grid=[50]).curves[50].groupby(X.marital_status).median())"
        "['Married-civ-spouse'] > 3 * by[['Never-married', 'Divorced']].max()",
        "about twice as far": "1.7 < np.divide(*ex.pdp(grid.pair, grid=ages).values.diff().iloc[-1][::-1]) < 2.3",
        "The PDP of x2 is flat": "np.ptp(crossed.pdp('x2').values) < 0.05 * np.ptp(curves.iloc[0])",
        "half rise steeply": "0.47 < len(crossed.selection) / len(made_up) < 0.53",
        "nobody in the data is a husband who never married": "not len(people.query("
        '\'relationship == "Husband" and marital_status == "Never-married"\'))',
        "nearly half of the cells are hatched": "0.4 < (ex.pdp(family).support < 5).mean(axis=None) < 0.5",
        "Those where x3 is positive": "rule.query.startswith('x3 >') and rule.precision == rule.recall == 1",
        "Most of the interaction goes": "0.75 < rise.iloc[1] / rise.iloc[0] < 1.3",
    },
    4: {
        "they add 15, 2 and 1": "taxi.orderings.loc['C, A, B'].to_dict() == {'C': 15, 'A': 2, 'B': 1}",
        "A pays 3.00, B 5.50 and C 9.50": "taxi.values.tolist() == [3, 5.5, 9.5]",
        "the same three numbers": "np.allclose(ex.shap().values, taxi.values)",
        "over six billion": "6e9 < np.prod(np.arange(1.0, 14)) < 7e9",
        "as 4 and 13": "moved.values.tolist() == [4, 0, 13]",
        "pay 9 each": "pair.values.tolist() == [9, 9, 0]",
    },
    5: {
        "of over 90%": "model.predict_proba(X)[1, 1] > 0.9 and ex.output == 'heart disease'",
        "Two push hardest": "set(shap.values.loc[1].nlargest(2).index) == {'major_vessels', 'chest_pain'}",
        "three major vessels": "X.loc[1, ['major_vessels', 'chest_pain', 'thal']].tolist() == [3,"
        " 'asymptomatic', 'normal']",
        "pushes the other way": "shap.values.loc[1].idxmin() == 'thal'",
        "they add up exactly": "np.isclose(sums['together'], sums[\"the model's own answer\"]) and X.shape[1] == 13",
        "The same three columns lead": "set(shap.values.abs().mean().nlargest(3).index) =="
        " {'major_vessels', 'chest_pain', 'thal'}",
        "nearly as much as three do": "(step :="
        " shap.values.major_vessels.groupby(X.major_vessels).mean())[0] < 0 < 0.8 * step[3] < step[1]",
        'only "asymptomatic" raises': "(shap.values.chest_pain > 0).equals(X.chest_pain == 'asymptomatic')",
        "under a quarter of the total": "shap.values.loc[safest].min() / shap.values.loc[safest].sum() < 0.25",
        "The base value rises": "among_older.base_value > shap.base_value and among_older.prediction[1]"
        " == shap.prediction[1]",
    },
    6: {
        "raising x₁ lowers the probability": "lab.slopes[0] < 0 < xw.LimeLab(point=(1.75, 0)).slopes[0]",
        "From a width of 2 up": "all(abs(xw.LimeLab(kernel_width=width).slopes[0]) < 0.05 for width in (2, 3, 4))",
        "same three columns as SHAP did": "set((top := ex.lime(1).weights[:3]).index) =="
        " {'major_vessels', 'chest_pain', 'thal'}",
        "with the same signs": "(top * ex.shap([1]).values.loc[1, top.index] > 0).all()",
        "calls that review good": "texts.lime(0).output == 'good' and texts.lime(0).prediction > 0.7",
        'counts "good" and "wonderful"': "set(texts.lime(0).weights.index[:2]) == {'good', 'wonderful'}",
        "but far from all": "0.6 < ex.surrogate_tree(3).fidelity < 0.85",
        "a slope near zero": "abs(crest.slopes[0]) < 0.05",
        "The same three stay": "set(again.weights.index[:3]) == set(top.index)",
        "several times as large": "rough.stderr[:3].mean() > 4 * again.stderr[:3].mean() and"
        " rough.ranks[:3].nunique() < 3",
    },
    7: {
        "without a single mistake": "scores['as in training'] == 1",
        "Nearly all the weight lies on the ground": "(found := planted.lime(0, segments=12, n_features=5))"
        ".fidelity > 0.6 and found.weights.filter(set(found.segments[28:].flat)).sum()"
        " > 0.85 * found.weights.abs().sum()",
        "gets every one wrong": "scores['ground swapped'] == 0",
        "well over 90% of new digits": "is_right.mean() > 0.94",
        "an *empty* place can be evidence": "ex.shap(0).values[:, new_images[0] == 0].max() > 0.03",
        "far faster than hiding pixels at random": "(areas := sum(ex.deletion(i).mean() for i in range(4)))"
        ".drop('random').max() < 0.7 * areas.random",
        "above 90% on any ground": "all(0.9 < accuracy(cured, ground) < 1 for ground in (test_is_four,"
        " ~test_is_four))",
        "all get exactly zero": "not against_black.values[:, new_images[0] == 0].any()",
    },
    8: {
        "The risk leaps at visit 1": "(risk := ex.risk(0))[1] > risk[0] + 0.5 and risk[7] > risk[6] + 0.4",
        "outweighs all the others together": "2 * (own := before.values.set_index(['visit', 'code']).contribution)"
        "[7, 'drug X'] > own.abs().sum()",
        "falls by more than half": "after.probability < before.probability / 2",
        "next to nothing happens": "abs(ex.contributions([*patient[:7], ['drug X'], patient[8]]).probability"
        " - before.probability) < 0.04",
        "AUC is above 0.85": "auc > 0.85",
        "several times as much": "ranking.importance['drug X'] > 5 * ranking.importance.iloc[1]",
        "more common among those who had one": "ranking.loc['blood test'].iloc[1] > 1.5 *"
        " ranking.loc['blood test'].iloc[2]",
        "every contribution is close to zero": "ex.contributions(harmless).values.contribution.abs().max() < 0.15",
        "exactly its contribution?": "abs(before.logit - after.logit - own[7, 'drug X']) > 0.1",
        "Many visits now get exactly none": "np.mean([(sparse.contributions(h).attention == 0).mean()"
        " for h in histories[:50]]) > 0.15",
        "the AUC is about the same": "abs(roc_auc_score(events[3_000:],"
        " sparse.decision_function(histories[3_000:])) - auc) < 0.015",
    },
    9: {
        "about three times as often": "2.6 < shares['with sex'].Male / shares['with sex'].Female < 3.4",
        "The data has much the same gap": "2.4 < np.divide(*(y == '>50K').groupby(X.sex).mean()[::-1]) < 3.4",
        "Recall is lower for women": "women.recall < men.recall - 0.03",
        "Precision is about equal": "abs(women.precision - men.precision) < 0.035",
        "only a small part": "gap.sex < 0.2 * gap.sum()",
        "Marital status and relationship carry the most": "set(gap.index[:2]) == {'marital_status', 'relationship'}",
        "most men here are husbands": "(X.relationship == 'Husband').sum() > 0.5 * (X.sex == 'Male').sum()",
        "few women are wives": "(X.relationship == 'Wife').sum() < 0.2 * (X.sex == 'Female').sum()",
        "The gap hardly moves": "abs(shares.diff().iloc[1].diff().iloc[1]) < 0.02",
        "row labels become numbers": "report.rows == 5_000 and not report.labels",
        "precision among women falls": "cutoff < 0.5 and adjusted.precision < women.precision",
        "exactly zero": "blind_gap.sex == 0 and blind_gap.sum() > 0.85 * gap.sum()",
        "Its file holds no rows": "summary.rows == 0",
    },
    10: {
        "is 42, and works 20 hours": "X.loc[applicant, ['age', 'hours_per_week', 'occupation']].tolist() == [42,"
        " 20, 'Tech-support']",
        "gives him 36%": "round(model.predict_proba(X.loc[[applicant]])[0, 1], 2) == 0.36",
        "short hours come first": "reasons.column.tolist()[:2] == ['hours_per_week', 'capital_gain']",
        "3,103 dollars": "anything.changes.after.tolist() == [3103, 53, 'Cambodia'] and anything.optimal",
        "there are three ways": "feasible.changes.after.tolist() == ['Federal-gov', 13, 35]",
        "Education is not among his reasons": "'education_num' not in set(reasons.column)",
        "There is none, and that is proved": "len(only_job) == 0 and only_job.optimal",
        "together with 31 hours": "safe.changes.after.tolist()[:2] == [13, 31]",
    },
    11: {
        "right 87% of the time": "round(model.score(X, y), 2) == 0.87",
        "There are the three": "(found := checked.findings()).kind.tolist() == ['identifier', 'placeholder',"
        " 'out_of_range', 'weak_spot']",
        "among the married": "'Married-civ-spouse' in found.text.iloc[-1]",
        "The hours carry most of it": "(moved := checked.shift().values).hours_per_week > 0.7 * moved.sum()",
        "moved next to nothing": "moved[['age', 'file_number']].abs().max() < 0.02",
        "a wider gap between wives and children": "np.ptp(checked.ale('relationship').values[['Wife', 'Own-child']])"
        " > 1.15 * np.ptp(checked.pdp('relationship').values[['Wife', 'Own-child']])",
        "for a private firm, and nobody else": "'Private' in culprits.text and culprits.precision == 1 and"
        " culprits.recall == 1",
        "from about 0.3": "round(moved.hours_per_week, 1) == 0.3 and abs(mended.shift().values.hours_per_week) < 0.02",
    },
    12: {
        "calls the first review negative": "ex.shap(0).prediction < 0.1",
        "counts far more than the first": "all(each(0).values['not'].iloc[1] < -3 *"
        " abs(each(0).values['not'].iloc[0]) for each in (ex.lrp, ex.shap))",
        "both get one weight": "ex.lime(0).spans.query('word == \"not\"').weight.nunique() == 1",
        "against it in the other": "relevance[reviews[1]] > 0 > relevance[reviews[2]]",
        "overturn it with a single word": "ex.deletion(0)[['shap', 'lrp']].iloc[1].max() < 0.5",
        "with over 90%": "in_probability.base_value > 0.9 and in_probability.values.abs().max() < 0.1",
        "It reads the country": "films['France'].prediction > 0.9 and films['Iraq'].values['Iraq'] < -0.9",
        "Only together with what was absorbed": "np.isclose(one.values.sum() + one.absorbed.sum(), one.prediction)"
        " and one.absorbed.sum() > 0.5",
    },
}
ANSWER = r"```python\n(.*?)```"
CHECK = """
import numpy as np
from ipywidgets.widgets.widget import _instances
for widget in list(_instances.values()):
    getattr(widget, "wait", lambda: None)()  # raises what a view would show as its error
false = [words for words, claim in {claims!r}.items() if not eval(claim, globals())]
assert not false, false
"""


@pytest.mark.parametrize("number", CLAIMS)
def test_lesson(number, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    lesson = nbformat.read(LESSONS[number - 1], 4)
    prose = "\n".join(cell.source for cell in lesson.cells if cell.cell_type == "markdown")
    assert [words for words in CLAIMS[number] if words not in prose] == []
    assert "?" in prose.split("\n\n")[1]
    assert prose.partition("## Exercises")[2].count("<details>") in (2, 3)
    own = len(lesson.cells)
    answers = re.findall(ANSWER, prose, re.DOTALL)
    lesson.cells += map(nbformat.v4.new_code_cell, [*answers, CHECK.format(claims=CLAIMS[number])])
    NotebookClient(lesson, timeout=300, store_widget_state=False).execute(cwd=str(tmp_path))
    printed = [output.get("text", "") for cell in lesson.cells[:own] for output in cell.get("outputs", [])]
    assert not [text for text in printed if "Warning" in text]
    assert not list(tmp_path.iterdir())
    for cell in lesson.cells[own:-1]:
        assert [output for output in cell.outputs if output.output_type == "execute_result"], cell.source


def our_names():
    """Those of the public calls, attributes and arguments."""
    names = set()
    for path, thing in public_objects().items():
        members = public_members(thing) if isinstance(thing, type) else {}
        names |= {path.rpartition(".")[2], *members, *getattr(thing, "__dataclass_fields__", ())}
        for each in filter(callable, [thing, *members.values()]):
            if not (isinstance(each, type) and issubclass(each, Exception)):
                names |= set(inspect.signature(each).parameters)
    return names - set(dir(pd.DataFrame))


def test_an_exercise_uses_only_what_was_taught_or_hinted():
    ours = our_names()
    assert {"groups", "seed", "permutation_importance"} <= ours
    taught = ""
    untaught = []
    for path in LESSONS:
        text = "\n".join(cell.source for cell in nbformat.read(path, 4).cells)
        body, _, exercises = text.partition("## Exercises")
        taught += body
        for exercise in exercises.split("</details>"):
            question, _, answer = exercise.partition("<details>")
            taught += question
            for node in ast.walk(ast.parse("".join(re.findall(ANSWER, answer, re.DOTALL)))):
                is_keyword = isinstance(node, ast.keyword)
                name = node.arg if is_keyword else getattr(node, "attr", None)
                as_code = rf"\b{name}=" if is_keyword else rf"\.{name}\b"
                if name in ours and not re.search(as_code, taught):
                    untaught.append(f"{path.name}: {name}")
    assert untaught == []
