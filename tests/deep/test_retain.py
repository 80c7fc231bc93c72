"""RETAIN, against its definition and a plain GRU."""

import pickle
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from torch import nn

import xai_widgets as xw
from xai_widgets.deep import RETAIN

HISTORIES, Y = xw.datasets.synthetic_histories(5_000)
TRAIN = slice(3_000)
TEST = slice(3_000, None)
CODES = sorted({code for history in HISTORIES for visit in history for code in visit})
each_attention = pytest.mark.parametrize("attention", ["softmax", "sparsemax"])
visits = st.dictionaries(st.sampled_from(CODES), st.sampled_from([1, 2, -0.5]), min_size=1, max_size=4)


@cache
def fitted(attention):
    return RETAIN(attention=attention).fit(HISTORIES[TRAIN], Y[TRAIN])


@cache
def gru_auc():
    """A plain GRU on visits padded at the front, at its best epoch on the test rows themselves."""
    x = torch.zeros(len(HISTORIES), 15, len(CODES))
    for i, history in enumerate(HISTORIES):
        for j, visit in enumerate(history):
            x[i, j - len(history), [CODES.index(code) for code in visit]] = 1
    torch.manual_seed(0)
    gru = nn.GRU(len(CODES), 32, batch_first=True)
    head = nn.Linear(32, 1)
    optimiser = torch.optim.Adam([*gru.parameters(), *head.parameters()], 0.005)
    aucs = []
    for _ in range(10):
        for rows in torch.randperm(TRAIN.stop).split(64):
            optimiser.zero_grad()
            logits = head(gru(x[rows])[1][0])[:, 0]
            nn.functional.binary_cross_entropy_with_logits(logits, torch.tensor(Y)[rows].float()).backward()
            optimiser.step()
        aucs.append(roc_auc_score(Y[TEST], head(gru(x[TEST])[1][0]).detach()))
    return max(aucs)


@each_attention
def test_it_matches_a_gru_and_ranks_the_planted_cause_first(attention):
    model = fitted(attention)
    assert gru_auc() > 0.85
    assert roc_auc_score(Y[TEST], model.predict_proba(HISTORIES[TEST])[:, 1]) > gru_auc() - 0.02
    ranking = xw.explain_histories(model, HISTORIES[TEST]).importance()
    assert ranking.index[0] == ranking["mean"].idxmax() == xw.datasets.PLANTED_CAUSE


@each_attention
@given(history=st.lists(visits, min_size=1, max_size=30))
def test_contributions_follow_the_papers_formula_and_add_up_to_the_logit(attention, history):
    model = fitted(attention)
    net = model.network_
    result = model.contributions(history)
    x = torch.tensor(
        [[visit.get(code, 0) for code in model.codes_] for visit in history], dtype=torch.float64
    )
    backwards = (x @ net.embedding).flip(0)
    scores = net.visit_score(net.visit_rnn(backwards)[0].flip(0))[:, 0].numpy()
    beta = net.variable_score(net.variable_rnn(backwards)[0].flip(0)).tanh()
    alpha = np.exp(scores) / np.exp(scores).sum()
    if attention == "sparsemax":
        cut = brentq(
            lambda cut: (scores - cut).clip(min=0).sum() - 1, scores.max() - 2, scores.max(), xtol=1e-14
        )
        alpha = (scores - cut).clip(min=0)
    np.testing.assert_allclose(result.attention, alpha, atol=1e-10)
    for j, code, amount, value in result.values.itertuples(index=False):
        expected = alpha[j] * (net.head.weight[0] @ (beta[j] * net.embedding[model.codes_[code]])) * amount
        assert value == pytest.approx(float(expected), abs=1e-10)
    total = result.bias + result.values.contribution.sum()
    assert expit(total) == pytest.approx(model.predict_proba([history])[0, 1], abs=1e-12)
    assert model.contributions(history, output=0).logit == pytest.approx(-total)


@each_attention
def test_padding_batches_and_their_order_change_nothing(attention):
    model = fitted(attention)
    histories = [*HISTORIES[:50], [], HISTORIES[0] * 300]
    alone = np.vstack([model.predict_proba([history]) for history in histories])
    np.testing.assert_allclose(model.predict_proba(histories[::-1])[::-1], alone, atol=1e-12)
    padded = [[[], *history, [None], ["never seen"]] for history in histories]
    np.testing.assert_allclose(model.predict_proba(padded), alone, atol=1e-12)
    result = model.contributions(padded[0])
    assert result.attention[[0, -2, -1]].tolist() == [0, 0, 0]
    assert result.note == "1 code not seen in training"
    assert model.contributions([]).logit == model.contributions([]).bias


def test_sparsemax_gives_some_visits_no_attention():
    shares = {
        name: np.mean([(fitted(name).contributions(h).attention == 0).any() for h in HISTORIES[:40]])
        for name in ("softmax", "sparsemax")
    }
    assert shares["softmax"] == 0 and shares["sparsemax"] > 0.3


def test_it_is_a_repeatable_estimator_of_any_classes():
    def label(history):
        if min(history[-1])[0] in "abc":
            return "early"
        return "odd" if len(history) % 2 == 1 else "late"

    labels = [label(history) for history in HISTORIES[:300]]
    state = torch.get_rng_state()
    model = RETAIN(max_epochs=2).fit(HISTORIES[:300], labels)
    assert torch.equal(state, torch.get_rng_state())
    again = pickle.loads(pickle.dumps(clone(model).fit([list(map(set, h)) for h in HISTORIES[:300]], labels)))
    np.testing.assert_allclose(
        again.predict_proba(HISTORIES[:9]), model.predict_proba(HISTORIES[:9]), atol=1e-4
    )
    result = model.contributions(HISTORIES[0], output="odd")
    assert result.bias + result.values.contribution.sum() == pytest.approx(
        model.decision_function(HISTORIES[:1])[0, 2]
    )
    assert set(model.predict(HISTORIES[:50])) <= {"early", "late", "odd"}


def test_the_risk_after_a_visit_is_the_prediction_for_the_history_so_far():
    model = fitted("softmax")
    history = [["cough"], ["rash"], ["fever"], ["drug X"], ["cough"]]
    risk = xw.explain_histories(model, [history]).risk(0)
    assert risk.tolist() == pytest.approx([model.predict_proba([history[:end]])[0, 1] for end in range(1, 6)])
    assert risk[2] < 0.15 and risk[3] > 0.7


@pytest.mark.parametrize(
    ("histories", "message"),
    [
        ([["cough", "rash"]], "A visit must be a list"),
        ([[[["a"]]]], "A code must be"),
        ([[{"a": np.nan}]], "amount"),
    ],
)
def test_a_malformed_history_is_named(histories, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fitted("softmax").predict_proba(histories)
