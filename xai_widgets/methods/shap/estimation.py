"""One explained row's SHAP values and their standard errors, from what its games showed.

The games are a two-stage sample: background rows first, and orderings within each. A line through each feature's
credits against the background rows' values fills in the games that were not played (the regression estimator;
Särndal, Swensson and Wretman 1992). Its residuals also stand in for the variance of a game that was walked only once.

A sample of skewed or rare effects usually misses the largest, and then understates its own variance too. So the
variance is widened by Student's t, and an allowance is added for effects that were seldom or never met. The constants
were set by comparing with exact values; `benchmarks/agnostic.py` measures the coverage that they give.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from xai_widgets.methods.shap.allocation import Allocation
from xai_widgets.methods.shap.designs import Checks, Games
from xai_widgets.runtime.arrays import Array, Floats, Ints

_ORDERING_SHARE = 0.7  # of a squared residual; the rest is a true difference between the games
_UNSEEN_EVENTS = 1.25  # times 1.96, about the 3 events that a sample without any may have missed
_CONVINCING_TRIALS = 300  # fewer walks and checks than this can easily miss an interaction of six
_NEGLIGIBLE = 1e-3  # of an event's size
_ROUNDING = 1e-13  # of the largest prediction or credit


@dataclass(frozen=True)
class Evidence:
    """What games have shown. The arrays begin with explained rows × background rows, until `take` picks some."""

    credits: Floats
    """By feature: exact, or the mean over the walks."""
    squares: Floats
    """By feature: the sum of the walks' squared deviations from that mean."""
    discrepancies: Floats
    """The most by which the game's walks and checks disagree. It is 0 if the walks are exact."""

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> "Evidence":
        return cls(np.zeros(shape), np.zeros(shape), np.zeros(shape[:2]))

    def add_exact(self, games: Games, credits: Floats) -> None:
        self.credits[games.cells] = credits

    def add_walks(self, games: Games, credits: Floats) -> None:
        """Takes all the walks of these games."""
        by_player = np.argsort(games.players, axis=1)
        credits = np.take_along_axis(credits, by_player, axis=1)
        game_numbers = games.row * self.credits.shape[1] + games.background_row
        starts = np.flatnonzero(np.diff(game_numbers, prepend=-1))
        counts = np.diff(starts, append=len(games))
        means = np.add.reduceat(credits, starts) / counts[:, None]
        squares = (credits - np.repeat(means, counts, axis=0)) ** 2

        rows = games.row[starts]
        background_rows = games.background_row[starts]
        cells = (rows[:, None], background_rows[:, None], np.sort(games.players[starts], axis=1))
        self.credits[cells] = means
        self.squares[cells] = np.add.reduceat(squares, starts)
        self.discrepancies[rows, background_rows] = np.sqrt(np.maximum.reduceat(squares.max(axis=1), starts))

    def add_checks(self, checks: Checks, worths: Floats) -> None:
        """Takes checks of games whose walks have been added."""
        games = checks.games
        gaps = checks.gaps(worths, self.credits[games.cells])
        # A gap is a difference between two teams, so it counts a misplaced credit twice.
        np.maximum.at(self.discrepancies, (games.row, games.background_row), gaps / 2)

    def take(self, index: int | Array) -> "Evidence":
        return Evidence(self.credits[index], self.squares[index], self.discrepancies[index])


@dataclass(frozen=True)
class Background:
    """What is known of one explained row's games without playing them."""

    is_player: Array
    """Background rows × features."""
    positions: Floats
    """Background rows × features: the numbers that the credits are regressed on."""
    totals: Floats
    """What each game's credits add up to: the difference between the two rows' predictions."""

    def take(self, games: Array) -> "Background":
        return Background(self.is_player[games], self.positions[games], self.totals[games])


def estimate(
    evidence: Evidence, allocation: Allocation, background: Background, largest_prediction: float
) -> tuple[Floats, Floats]:
    """Each feature's value and standard error. Until the last lines, all is for sums over the games, not means."""
    played = allocation.played
    evidence = evidence.take(played)
    orderings = allocation.orderings[played]
    unplayed = background.take(~played)
    rounding = _ROUNDING * max(largest_prediction, np.abs(evidence.credits).max())

    lines = _Lines(evidence.credits, background.take(played))
    influence = np.abs(lines.influence(unplayed))
    sizes = _interaction_sizes(evidence, allocation, background, rounding)
    by_ordering = _ordering_variances(evidence, orderings, lines.residuals, sizes.max())
    terms = (1 + influence) * by_ordering

    is_walked = background.is_player[played] & (orderings[:, None] > 0)
    weight_of_walk = _ratio(((1 + influence) * is_walked).sum(axis=0), orderings @ is_walked)
    typical_size = _root_mean_square(sizes[sizes > _NEGLIGIBLE * sizes.max()])
    deviations = np.sqrt(np.where(orderings[:, None] > 1, evidence.squares, by_ordering))
    allowance = (_UNSEEN_EVENTS * weight_of_walk) ** 2 * _unseen(typical_size, deviations)

    sums = evidence.credits.sum(axis=0)
    if not played.all():
        rest = _fill_in(lines, influence, unplayed, terms.sum(axis=0))
        sums += rest.sums
        terms += rest.variance_terms
        allowance += rest.allowance

    variance = _widened_variance(terms, freedom=np.maximum(orderings - 1, 1)) + allowance
    stderr = np.sqrt(variance) / len(played) + rounding
    return sums / len(played), np.where(background.is_player.any(axis=0), stderr, 0)


class _Lines:
    """For each feature, the least-squares line through its credits in the played games in which it is a player."""

    def __init__(self, credits: Floats, played: Background) -> None:
        self._is_player = played.is_player
        self.counts = played.is_player.sum(axis=0)
        self._centre = _ratio((played.positions * played.is_player).sum(axis=0), self.counts)
        self._offsets = self._centred(played)
        spread = (self._offsets**2).sum(axis=0)
        # Very few points lie near a line whatever the truth is, and a dummy has one value wherever it differs.
        self._spread = np.where((self.counts > 3) & (spread > 1e-12 * self.counts), spread, 0)
        self._level = _ratio(credits.sum(axis=0), self.counts)
        self._slope = _ratio((self._offsets * credits).sum(axis=0), self._spread)

        leverage = _ratio(played.is_player, self.counts) + _ratio(self._offsets**2, self._spread)
        studentised = (credits - self.predict(played)) / np.sqrt(np.maximum(1 - leverage, 1e-9))
        # A credit that alone sets its line may be wrong by all of its size.
        self.residuals = np.where(leverage > 1 - 1e-9, credits, studentised)

    def predict(self, games: Background) -> Floats:
        return np.asarray(self._level * games.is_player + self._slope * self._centred(games))

    def influence(self, games: Background) -> Floats:
        """How much each fitted credit counts in the sum of the predictions for these games."""
        through_level = self._is_player * _ratio(games.is_player.sum(axis=0), self.counts)
        through_slope = self._offsets * _ratio(self._centred(games).sum(axis=0), self._spread)
        return np.asarray(through_level + through_slope)

    def _centred(self, games: Background) -> Floats:
        return np.asarray((games.positions - self._centre) * games.is_player)


def _interaction_sizes(
    evidence: Evidence, allocation: Allocation, background: Background, rounding: float
) -> Floats:
    """The discrepancies, or the size that one might have where their absence proves little."""
    sizes = evidence.discrepancies
    credits = np.abs(evidence.credits)
    if not (sizes.any() or credits.any() or background.totals.any()):
        return np.ones(1)  # the model gave a single answer, so not even its scale is known
    if allocation.walks.sum() + allocation.checks.sum() >= _CONVINCING_TRIALS:
        return sizes
    return np.maximum(sizes, _root_mean_square(credits[credits > rounding]))


def _ordering_variances(
    evidence: Evidence, orderings: Ints, residuals: Floats, largest_size: float
) -> Floats:
    """Games × features: the variance that the choice of orderings leaves in each credit."""
    count = np.maximum(orderings, 1)[:, None]
    observed = _ratio(evidence.squares, count * (count - 1))
    # One walk shows no variance, and a few may agree by chance. So one of them is taken to be off by the credit's
    # residual, though by no more than the interactions allow.
    limit = np.where(orderings == 1, largest_size, evidence.discrepancies)[:, None]
    presumed = _ORDERING_SHARE * (np.minimum(np.abs(residuals), limit) / count) ** 2
    return np.maximum(observed, presumed)


@dataclass(frozen=True)
class _Unplayed:
    """What the games that were not played add."""

    sums: Floats
    variance_terms: Floats
    allowance: Floats


def _fill_in(lines: _Lines, influence: Floats, unplayed: Background, ordering_variance: Floats) -> _Unplayed:
    predicted = lines.predict(unplayed)
    misses = unplayed.totals - predicted.sum(axis=1)
    weights = influence**2 + influence

    # Any player of a game may be the cause of all that the lines miss of its total.
    largest_miss = (np.abs(misses)[:, None] * unplayed.is_player).max(axis=0)
    games_per_played = np.maximum(unplayed.is_player.sum(axis=0) / np.maximum(lines.counts, 1), 1)
    allowance = games_per_played**2 * _unseen(largest_miss, lines.residuals)

    # The values must add up, so the features share what is missed in proportion to their variances.
    variance = ordering_variance + (weights * lines.residuals**2).sum(axis=0)
    variance += np.where(lines.counts == 0, allowance, 0)
    claims = variance if variance.any() else allowance
    shares = _ratio(claims, claims.sum())
    residuals = lines.residuals - np.outer(lines.residuals.sum(axis=1), shares)
    return _Unplayed(predicted.sum(axis=0) + shares * misses.sum(), weights * residuals**2, allowance)


def _unseen(size: Floats | float, deviations: Floats) -> Floats:
    """The square of an event's size. It fades as a feature's own deviations (games × features) take over."""
    events = (np.abs(deviations) > _NEGLIGIBLE * size).sum(axis=0)
    return np.asarray(size**2 * np.exp(-events))


def _widened_variance(terms: Floats, freedom: Ints) -> Floats:
    """The terms' sum, widened by Student's t so that 1.96 standard errors make a 95% interval."""
    variance = terms.sum(axis=0)
    # The reciprocal of Satterthwaite's (1946) degrees of freedom, which are few if a few games carry the variance.
    unevenness = (_ratio(terms, variance) ** 2 / freedom[:, None]).sum(axis=0)
    # A feature that has missed its largest term looks even, so none counts as more even than the average.
    stderr = np.sqrt(variance)
    unevenness = np.maximum(unevenness, _ratio(unevenness @ stderr, stderr.sum()))
    return np.asarray(variance * (stdtrit(1 / np.clip(unevenness, 1e-9, 1), 0.975) / 1.96) ** 2)


def _root_mean_square(numbers: Floats) -> float:
    return float(np.sqrt(np.mean(numbers**2))) if len(numbers) else 0.0


def _ratio(numerator: Array, denominator: Array) -> Floats:
    """0 where the denominator is."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.inf))
