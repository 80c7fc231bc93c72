"""One small tree that imitates the model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import traitlets

from xai_widgets.methods.rules.surrogate import MAX_DEPTH, surrogate_tree
from xai_widgets.widgets.core.view import View, quantity
from xai_widgets.widgets.core.worker import Job
from xai_widgets.widgets.messages.codec import Payload, pack, text, unpack


class SurrogateTree(View):
    """The model as a few plain rules, and how faithful they are. Click a node to select its rows."""

    _module = "surrogate-tree"
    _inputs = _computed_ahead = ("max_depth",)
    _shows_rows = False

    max_depth = traitlets.Int(3, min=1, max=MAX_DEPTH, help="The most conditions in a rule.").tag(sync=True)

    def _ahead(self, alone: bool) -> Payload:
        state = self._variants("max_depth", range(1, MAX_DEPTH + 1))
        for data in state["_variants"]["max_depth"].values() if alone else ():
            data["leaves"] = pack(np.sort(unpack(data["leaves"])), "uint8")  # how many, but not who
        return state

    def _job(self, output: int) -> Job:
        context = self.context
        depth = self.max_depth
        rows = self._link.rows

        def stages() -> Iterator[dict[str, Any]]:
            tree = surrogate_tree(context, output, depth)
            data = {
                "nodes": tree.nodes.assign(condition=tree.nodes.condition.map(text)).to_dict("records"),
                "leaves": pack(tree.leaves[rows], "uint8"),
                "fidelity": tree.fidelity,
                "quantity": quantity(context, output, "response"),
                "caption": tree.caption,
            }
            yield {"_data": data}

        return stages
