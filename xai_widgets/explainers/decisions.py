"""The methods of a table's explainer that judge the model and its decisions."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.table import Groups
from xai_widgets.errors import UnsupportedError
from xai_widgets.methods.decisions.counterfactuals import Counterfactuals, counterfactuals, read_rules
from xai_widgets.methods.decisions.reasons import reasons
from xai_widgets.methods.decisions.search import Request, search, search_exactly
from xai_widgets.methods.effects.monotonicity import monotonicity
from xai_widgets.methods.evaluation.metrics import ClassEvaluation, NumberEvaluation, evaluate


class DecisionMethods:
    @property
    def context(self) -> Context:
        raise NotImplementedError

    def current(self) -> Context:
        raise NotImplementedError

    def evaluate(
        self,
        cutoff: float | None = None,
        rows: Any = None,
        *,
        by: Any = None,
        reference_group: Hashable = None,
        output: Hashable = None,
    ) -> ClassEvaluation | NumberEvaluation:
        """Judge the model against `y`.

        Parameters
        ----------
        cutoff : float, optional
            Scores from here up count as positive. By default the one given to `explain`, or else the model's own,
            so that the confusion matrix is that of ``model.predict``.
        rows : index labels or a mask, optional
            By default all. Rows whose `y` is missing are left out.
        by : column name, list of names, or a value for each row of X, optional
            The groups to compare in `groups`. A column of more than 20 different numbers is cut into five bands.
        reference_group : value of `by`, optional
            The group that ratios are taken to. By default the largest.
        output : class label or output name, optional
            The class that counts as positive, or the output to judge. By default the explainer's.

        Returns
        -------
        ClassEvaluation or NumberEvaluation
            A classifier's confusion matrix, curves and figures, or a regression's errors.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"risk": [0.1, 0.3, 0.4, 0.9], "ward": list("abab")})
        >>> ex = xw.explain(lambda rows: rows.risk, X, y=[0, 0, 1, 1])
        >>> ex.evaluate().recall, ex.evaluate(cutoff=0.4).recall
        (0.5, 1.0)
        >>> ex.evaluate(by="ward").groups.recall.to_dict()
        {'a': 0.0, 'b': 1.0}
        """
        context = self.current()
        positions = context.table.row_positions(rows)
        return evaluate(context, context.output_position(output), positions, cutoff, by, reference_group)

    def reasons(
        self,
        rows: Any = None,
        *,
        k: int = 4,
        groups: Groups | None = None,
        cutoff: float | None = None,
        output: Hashable = None,
    ) -> pd.DataFrame:
        """List, for each row, the largest pushes toward the decision that it got.

        The pushes are the values of `shap`. Without a cutoff, a regression's decision is its side of the base value.

        Parameters
        ----------
        rows : index labels or a mask, optional
            By default all.
        k : int, default 4
            The most reasons for a row. It gets fewer if fewer columns push its way.
        groups : dict of lists of columns, optional
            Columns that count as one reason, besides the groups given to `explain`.
        cutoff : float, optional
            Responses from here up count as positive. By default the one given to `explain`, or else the model's own.
        output : class label or output name, optional
            What the pushes are for. By default the explainer's. With more than two classes, it is each row's own.

        Returns
        -------
        pandas.DataFrame
            A line for each `row` and `rank`: the `column`, its `value`, its signed `push`, a sentence as `text`,
            and the row's `decision`. Estimated pushes also have a `stderr`.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"rooms": [1, 2, 3], "floor": [0, 4, 2]})
        >>> ex = xw.explain(lambda rows: 100 * rows.rooms + 5 * rows.floor, X)
        >>> ex.reasons([0], k=1).text[0]
        'Pushed toward a lower prediction by rooms = 1, which lowers the prediction by 100.'
        """
        context = self.current()
        positions = context.table.row_positions(rows)
        position = context.output_position(output)
        return reasons(
            context if groups is None else context.with_groups(groups), positions, position, k, cutoff
        )

    def counterfactuals(
        self,
        row: Hashable,
        *,
        k: int = 3,
        max_changes: int = 3,
        fixed: Any = (),
        limits: Mapping[Hashable, Any] | None = None,
        target: Any = None,
        costs: Mapping[Hashable, float] | None = None,
        cutoff: float | None = None,
        output: Hashable = None,
    ) -> Counterfactuals:
        """Find the cheapest changes of a row that would change the model's decision.

        New values are ones that occur in `X`, and the dummies of one category change as one. A changed category,
        or a change to or from missing, costs 1; a number costs its change over the column's standard deviation.
        An answer describes the model, and is no promise about the world.

        Parameters
        ----------
        row : index label
            The row to change.
        k : int, default 3
            The most answers, each of which changes another set of columns. From 1 to 100.
        max_changes : int, default 3
            The most columns that one answer changes.
        fixed : list of columns, optional
            Columns that must stay as they are.
        limits : dict, optional
            By column, the new values that it may take: "up", "down", a range such as ``(500, 5000)`` in which None
            is an open end, or a list of categories. The column may also stay as it is.
        target : class label or (low, high), optional
            The class to reach, or the range to bring the response into. By default any other decision.
        costs : dict, optional
            By column, a factor on the cost of changing it.
        cutoff : float, optional
            Responses from here up count as positive. By default the one given to `explain`, or else the model's own.
        output : class label or output name, optional
            What the range, the cutoff and the predictions refer to. By default the explainer's.

        Returns
        -------
        Counterfactuals
            The edited rows as `frame`, with their `changes`, `prediction` and `cost`. For trees and linear models
            it is `optimal`: the first is the cheapest, and an empty result proves that there is none. A row that
            meets the target already is its own answer, at no cost.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X = pd.DataFrame({"income": [20, 30, 50, 70], "age": [25, 40, 35, 60]})
        >>> model = DecisionTreeClassifier().fit(X, ["declined", "declined", "approved", "approved"])
        >>> found = xw.explain(model, X).counterfactuals(0, limits={"age": "up"})
        >>> found.text.tolist(), found.optimal
        (['Change income from 20 to 50.'], True)
        """
        rules = read_rules(fixed, limits, costs)

        def request(context: Context) -> Request:
            position = context.table.row_position(row)
            return Request(position, context.output_position(output), rules, k, max_changes, target, cutoff)

        # The exact search notices a changed model in the call that confirms its answers.
        with suppress(UnsupportedError):
            return counterfactuals(self.context, request(self.context), search_exactly)
        context = self.current()
        return counterfactuals(context, request(context), search)

    def monotonicity(self, rows: Any = None, *, output: Hashable = None) -> pd.DataFrame:
        """Say which way the response goes with each column of numbers or dates, and for which rows it does not.

        Parameters
        ----------
        rows : index labels or a mask, optional
            By default up to 10,000 for trees, and up to 1,000 for other models. The header says if it is a sample.
        output : class label or output name, optional
            By default the explainer's.

        Returns
        -------
        pandas.DataFrame
            By column: its `direction` ("increasing", "decreasing" or "flat"), and the `share_against` of the rows
            whose own curve somewhere goes the other way. That of the `worst_row` does so by `worst_size`, between
            the values `worst_from` and `worst_to`. `points` values were tried: for trees one between each two
            splits, if those are up to 1,000, and otherwise up to 100.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"dose": [1, 2, 3, 4], "response": [1, 1, 1, -1]})
        >>> ex = xw.explain(lambda rows: rows.dose * rows.response, X)
        >>> print(*ex.monotonicity().loc["dose", ["direction", "share_against", "worst_row"]])
        increasing 0.25 3
        """
        context = self.current()
        positions = None if rows is None else context.table.row_positions(rows)
        return monotonicity(context, positions, context.output_position(output))
