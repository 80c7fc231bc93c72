"""The methods of a table's explainer that look for what is wrong."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.methods.findings.findings import findings
from xai_widgets.methods.findings.shift import Shift, shift
from xai_widgets.methods.findings.weak_spots import weak_spots


class CheckingMethods:
    def current(self) -> Context:
        raise NotImplementedError

    def findings(self, reference: Any = None, *, output: Hashable = None) -> pd.DataFrame:
        """Check the model and its data for common faults.

        Parameters
        ----------
        reference : a table with X's columns, optional
            The rows to compare with, usually the training rows. By default those given to `explain`.
        output : class label or output name, optional
            By default the explainer's.

        Returns
        -------
        pandas.DataFrame
            A line for each finding, the gravest first: its `kind`, its `columns` as a tuple, its evidence as `text`,
            and a `query` for its rows, or None. The kinds are "leak", "seen_rows", "identifier", "placeholder",
            "out_of_range", "unseen_category", "miscalibrated", "weak_spot" and "twins". Its ``attrs`` list the
            kinds that were "checked", and what those that are "unchecked" need.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"age": [23, 35, 41, 58, 62, -999, -999]})
        >>> xw.explain(lambda rows: 2.0 * rows.age, X).findings()[["kind", "query"]]
                  kind        query
        0  placeholder  age == -999
        """
        context = self.current()
        return findings(context, context.output_position(output), context.compared_with(reference))

    def weak_spots(self, k: int = 5, *, measure: str = "loss", output: Hashable = None) -> pd.DataFrame:
        """Find rules of up to three conditions under which the model does worst. It needs `y`.

        Rules are sought on one half of the rows, and kept only if the other half confirms them. A model with no
        weak spot gets an empty frame 19 times in 20.

        Parameters
        ----------
        k : int, default 5
            The most rules. Any two share at most a quarter of the smaller one's rows.
        measure : {"loss", "bias"}, default "loss"
            The loss is the log loss of probabilities, the error rate of other classifiers, or the absolute error.
            The bias is predicted less actual, in either direction.
        output : class label or output name, optional
            By default the explainer's.

        Returns
        -------
        pandas.DataFrame
            A line for each rule, the worst first: its `query` for ``X.query``, its `text`, its `rows`, their `loss`
            and `bias`, the `rest_loss` and `rest_bias` of all other rows, and a `p_value` that allows for the tries.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"floor": list(range(10)) * 20})
        >>> ex = xw.explain(lambda rows: 10.0 * rows.floor, X, y=10 * X.floor + 50 * (X.floor > 7))
        >>> ex.weak_spots()[["query", "rows", "loss", "rest_loss"]]
                query  rows  loss  rest_loss
        0  floor >= 8    40  50.0        0.0
        """
        context = self.current()
        return weak_spots(context, context.output_position(output), k, measure)

    def shift(self, reference: Any = None, *, output: Hashable = None) -> Shift:
        """Split the change in the mean prediction, from a reference table to `X`, among the columns.

        A column counts as far as its drift moves the model, so a drift that the model ignores gets 0.

        Parameters
        ----------
        reference : a table with X's columns, optional
            Such as the training rows, or last month's. By default those given to `explain`.
        output : class label or output name, optional
            By default the explainer's.

        Returns
        -------
        Shift
            Its `values` add up to the change, on the scale where the model adds up.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"rooms": [1, 2, 3], "floor": [0, 4, 2]})
        >>> ex = xw.explain(lambda rows: 100 * rows.rooms + 5 * rows.floor, X)
        >>> ex.shift(X.assign(floor=X.floor + 2)).values.round().to_dict()
        {'floor': -10.0, 'rooms': 0.0}
        """
        context = self.current()
        return shift(
            context, required_reference(context.compared_with(reference)), context.output_position(output)
        )


def required_reference(reference: pd.DataFrame | None) -> pd.DataFrame:
    if reference is None:
        raise ValueError(
            "A shift needs rows to compare with. Pass them: xw.explain(model, X, reference=X_train)."
        )
    return reference
