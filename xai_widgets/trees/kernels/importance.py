"""Two classic measures that credit a player with what its splits do to the nodes' expected values.

They are shown beside SHAP values for comparison.
"""

from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.trees.kernels import kernel
from xai_widgets.trees.kernels.layout import Trees
from xai_widgets.trees.kernels.splits import value_goes_left


@kernel
def saabas(trees: Trees, expectations: Floats, data: Floats, out: Floats) -> None:
    """Adds to `out` (players × rows) each split's change to the expected value, along each row's own path.

    This is the method of Saabas, "Interpreting random forests" (2014), and of his package treeinterpreter.
    """
    for tree in range(len(trees.starts) - 1):
        for row in range(data.shape[1]):
            n = trees.starts[tree]
            while trees.nodes[n].right >= 0:
                node = trees.nodes[n]
                child = n + 1 if value_goes_left(node, trees.words, data[node.column, row]) else node.right
                out[node.player, row] += expectations[child] - expectations[n]
                n = child


@kernel
def variance_gains(nodes: Array, expectations: Floats, covers: Floats, out: Floats) -> None:
    """Sets each split's part of the variance of its tree's output, for libraries that store no gain.

    This is the decrease in squared error of Breiman and others, "Classification and regression trees" (1984).
    `covers` starts as ones, and receives each node's fraction of its tree's training cover.
    """
    for n in range(len(nodes)):
        left = n + 1
        right = nodes[n].right
        if right >= 0:
            covers[left] = covers[n] * nodes[left].share
            covers[right] = covers[n] * nodes[right].share
            left_gain = covers[left] * (expectations[left] - expectations[n]) ** 2
            right_gain = covers[right] * (expectations[right] - expectations[n]) ** 2
            out[n] = left_gain + right_gain
