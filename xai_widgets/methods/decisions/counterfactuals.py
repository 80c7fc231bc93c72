"""The cheapest changes of one row that bring the model to another decision (Wachter, Mittelstadt and Russell, 2018)."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.dummies import dummy_groups
from xai_widgets.errors import check_count, check_cutoff
from xai_widgets.figures import prose
from xai_widgets.figures.frame import Axes, level
from xai_widgets.methods.decisions.choices import Rules
from xai_widgets.methods.decisions.search import Answers, Request
from xai_widgets.methods.result import Choice, Result, counted, described

MOST_ANSWERS = 100


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Counterfactuals(Result):
    """Edits of one row for which the model says what was asked for, the cheapest first.

    `Explainer.counterfactuals` returns it. It also has the attributes of every `Result`. Its length is the number of
    answers. They describe the model, and are no promise about the world.

    Attributes
    ----------
    frame : pandas.DataFrame
        The edited rows, in X's columns and dtypes, numbered from 0.
    changes : pandas.DataFrame
        A line for each change: its `answer`, its `column`, the value `before` and `after`, and its `cost`.
    prediction : pandas.Series
        The model's own response for each edited row.
    cost : pandas.Series
        The sum of each answer's costs.
    text : pandas.Series
        Each answer in words.
    unusual : pandas.Series
        True where an answer holds two values that no row of X has together, though five or more would by chance.
    optimal : bool
        Whether the first answer is proved to be the cheapest, or an empty result to have no answer.
    goal : str
        What the answers achieve, in words.
    max_changes : int
        The most columns that an answer may change.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"rooms": [1, 2, 3], "floor": [0, 4, 2]})
    >>> ex = xw.explain(lambda rows: 100 * rows.rooms + 5 * rows.floor, X)
    >>> ex.counterfactuals(0, target=(250, None)).text.tolist()
    ['Change rooms from 1 to 3.']
    """

    frame: pd.DataFrame
    changes: pd.DataFrame
    prediction: pd.Series
    cost: pd.Series
    text: pd.Series
    unusual: pd.Series
    optimal: bool
    goal: str
    max_changes: int

    def __len__(self) -> int:
        return len(self.cost)

    def _draw(self, ax: Axes, choice: Choice) -> str:
        lines = zip(self.text, self.prediction, self.cost, strict=True)
        answers = [
            f"{text} (prediction {level(prediction, self.units)}, cost {cost:.2f})"
            for text, prediction, cost in lines
        ]
        prose.paragraphs(ax, answers or ["No answer was found."])
        return f"What would have to change so that {self.goal}"

    def _details(self) -> list[str]:
        return [f"so that {self.goal}", verdict(len(self), self.optimal, self.max_changes)]

    def __repr__(self) -> str:
        lines = zip(self.text, self.prediction, self.cost, strict=True)
        answers = [
            f"{text} (prediction {prediction:.4g}, cost {cost:.2f})" for text, prediction, cost in lines
        ]
        return "\n".join([super().__repr__(), *answers])


def verdict(answers: int, is_proved: bool, most_changes: int) -> str:
    within = f"up to {counted(most_changes, 'column')}"
    if answers == 0:
        return (
            f"no change of {within} does it"
            if is_proved
            else f"no change of {within} was found, but one may exist"
        )
    return (
        f"the first is the cheapest change of {within}"
        if is_proved
        else "these may not be the cheapest changes"
    )


def changing_together(context: Context, *, keeps_groups: bool = False) -> Context:
    """The same model, with a feature for each set of dummies. Other groups come apart, unless they are to be kept."""

    def find() -> Context:
        table = context.table
        kept = {
            name: columns
            for name, columns in table.groups.items()
            if keeps_groups or _are_dummies(context, columns)
        }
        return context.regrouped(kept | dummy_groups(table))

    return (
        context
        if context.table.other_columns is not None
        else context.remember(("changing together", keeps_groups), find)
    )


def _are_dummies(context: Context, columns: Sequence[Hashable]) -> bool:
    cells = context.table.frame[list(columns)]
    return len(columns) == 1 or bool((cells.isin([0, 1]) | cells.isna()).all(axis=None))


def by_changing_features(context: Context, changing: Context, rules: Rules) -> Rules:
    """Rules that name columns or groups of the user's table, as ones that name the features that change."""

    def features_of(name: Hashable) -> list[Hashable]:
        with suppress(ValueError):
            return [changing.table.names[changing.table.feature_position(name)]]
        columns = list(context.feature_named(name).columns)
        return list(changing.table.names[np.unique(changing.table.feature_of_column[columns])])

    for name in rules.limits:
        feature = changing.feature_named(features_of(name)[0])
        if feature.is_group and feature.name != name:
            raise ValueError(
                f"{name!r} changes with the other dummies of {feature.name!r}. Limit that, or fix it."
            )
    return Rules(
        fixed=[feature for name in rules.fixed for feature in features_of(name)],
        limits={feature: limit for name, limit in rules.limits.items() for feature in features_of(name)},
        costs={feature: cost for name, cost in rules.costs.items() for feature in features_of(name)},
    )


def read_rules(fixed: Any, limits: Any, costs: Any) -> Rules:
    if not isinstance(limits, Mapping | None) or not isinstance(costs, Mapping | None):
        raise TypeError('limits and costs go by column, such as limits={"age": "up"} and costs={"age": 3}.')
    if not pd.api.types.is_list_like(fixed):
        fixed = [] if fixed is None else [fixed]
    return Rules(list(fixed), limits or {}, costs or {})


def counterfactuals(
    context: Context, request: Request, search: Callable[[Context, Request], Answers]
) -> Counterfactuals:
    check_count("k", request.most_answers, 1, MOST_ANSWERS)
    check_count("max_changes", request.most_changes, 1)
    check_cutoff(request.cutoff)
    changing = changing_together(context)
    request = request._replace(
        rules=by_changing_features(context, changing, request.rules),
        most_changes=min(request.most_changes, len(changing.table.features)),
    )
    found = search(changing, request)
    answers = found.answers
    numbers = [number for number, answer in enumerate(answers) for _ in answer.edits]
    edits = [edit for answer in answers for edit in answer.edits]
    changes = {
        "answer": np.array(numbers, int),
        "column": pd.Series([edit.feature.name for edit in edits], dtype=object),
        "before": pd.Series([edit.feature.value(request.row) for edit in edits], dtype=object),
        "after": pd.Series([edit.feature.value(edit.source) for edit in edits], dtype=object),
        "cost": np.array([edit.cost for edit in edits]),
    }
    return Counterfactuals(
        frame=found.frame,
        changes=pd.DataFrame(changes),
        prediction=pd.Series([answer.prediction for answer in answers], dtype=float),
        cost=pd.Series([sum(edit.cost for edit in answer.edits) for answer in answers], dtype=float),
        text=pd.Series([answer.text(request.row) for answer in answers], dtype=object),
        unusual=pd.Series([answer.unusual is not None for answer in answers], dtype=bool),
        optimal=found.is_proved,
        goal=found.goal,
        max_changes=request.most_changes,
        method=found.method,
        note=found.note,
        **described(context, request.output, "response"),
    )
