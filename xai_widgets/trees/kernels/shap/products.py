"""Exact SHAP values of a weighted sum of products, in which each player gives one factor.

Let a factor be a_j if player j is present, and c_j if it is absent. By Owen's (1972) multilinear extension, the
Shapley value of j in their product is (a_j − c_j) times the integral over t from 0 to 1 of the product of the other
players' c + t (a − c). The interaction index of a pair leaves out both. The integrand is a polynomial, so
Gauss-Legendre quadrature with half as many points as players is exact, as in `path`.
"""

from typing import NamedTuple

import numpy as np

from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.trees.kernels import inline_helper, kernel
from xai_widgets.trees.kernels.shap.output import ShapOutput, cell_of
from xai_widgets.trees.kernels.shap.path import quadrature_rules

_TINY = 1e-300  # keeps a ratio at 0 where both of a player's factors are


class ProductWorkspace(NamedTuple):
    players: Ints
    """The player behind each factor."""
    rules: Floats
    """As from `quadrature_rules`."""
    differing: Ints
    """The factors in which the two rows of a game differ."""
    common: Floats
    """By term: its coefficient, times the factors that both rows share."""
    product: Floats
    ratios: Floats
    """Differing factors × terms: (a − c) / (c + t (a − c))."""
    sums: Floats
    """The output's cells × terms. Adding up by term lets the loops be vectorised."""

    @staticmethod
    def allocate(players: Ints, cells: int, terms: int) -> "ProductWorkspace":
        return ProductWorkspace(
            players=players,
            rules=quadrature_rules((len(players) + 1) // 2),
            differing=np.empty_like(players),
            common=np.empty(terms),
            product=np.empty(terms),
            ratios=np.empty((len(players), terms)),
            sums=np.empty((cells, terms)),
        )


@kernel
def product_values(
    present: Floats,
    absent: Floats,
    coefficients: Floats,
    first_row: int,
    work: ProductWorkspace,
    output: ShapOutput,
) -> None:
    """Adds each row's values against every background row.

    The factors are rows × players × terms, and the coefficients are background rows × terms.
    """
    terms = coefficients.shape[1]
    for row in range(len(present)):
        for cell in range(len(work.sums)):
            for term in range(terms):
                work.sums[cell, term] = 0.0
        for other in range(len(absent)):
            count = _find_differing(present[row], absent[other], coefficients[other], work)
            point_count = (count + 1) // 2
            for point in range(point_count):
                t = work.rules[point_count, 0, point]
                _multiply(present[row], absent[other], count, t, work.rules[point_count, 1, point], work)
                _credit(count, terms, work, output)
        for cell in range(len(work.sums)):
            total = 0.0
            for term in range(terms):
                total += work.sums[cell, term]
            output.cells[cell, first_row + row] += total


@inline_helper
def _find_differing(present: Floats, absent: Floats, coefficients: Floats, work: ProductWorkspace) -> int:
    """Fills in `differing` and `common`, and returns the number of differing factors."""
    terms = len(coefficients)
    for term in range(terms):
        work.common[term] = coefficients[term]
    count = 0
    for factor in range(len(present)):
        differs = False
        for term in range(terms):
            differs |= present[factor, term] != absent[factor, term]
        if differs:
            work.differing[count] = factor
            count += 1
        else:
            for term in range(terms):
                work.common[term] *= present[factor, term]
    return count


@inline_helper
def _multiply(
    present: Floats, absent: Floats, count: int, t: float, weight: float, work: ProductWorkspace
) -> None:
    """Fills in `product` and `ratios` for one point of the quadrature."""
    terms = present.shape[1]
    for term in range(terms):
        work.product[term] = weight * work.common[term]
    for place in range(count):
        factor = work.differing[place]
        for term in range(terms):
            difference = present[factor, term] - absent[factor, term]
            mixed = absent[factor, term] + t * difference
            work.product[term] *= mixed
            work.ratios[place, term] = difference / (mixed + _TINY)


@inline_helper
def _credit(count: int, terms: int, work: ProductWorkspace, output: ShapOutput) -> None:
    for place in range(count):
        player = work.players[work.differing[place]]
        cell = cell_of(output, player, player)
        for term in range(terms):
            work.sums[cell, term] += work.product[term] * work.ratios[place, term]
        if output.pairs:
            for other in range(place):
                cell = cell_of(output, player, work.players[work.differing[other]])
                for term in range(terms):
                    work.sums[cell, term] += (
                        work.product[term] * work.ratios[place, term] * work.ratios[other, term]
                    )
