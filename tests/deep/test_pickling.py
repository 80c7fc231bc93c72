"""Results, rules and the error can be stored, and sent between processes."""

import pickle

import numpy as np
import pandas as pd
import pytest

from tests.support.networks import normal, spelled
from xai_widgets import deep

INPUTS = normal(3, 4)
BACKGROUND = normal(5, 4, seed=1)


def round_trip(value):
    return pickle.loads(pickle.dumps(value))


def retain_contributions():
    model = deep.RETAIN(max_epochs=1).fit([[["cough"]], [["fever"]]], [0, 1])
    return model.contributions([["cough"], ["fever", "never seen"]])


RESULTS = {
    "deep_shap": lambda: deep.deep_shap(spelled("modules"), INPUTS, BACKGROUND),
    "expected_gradients": lambda: deep.expected_gradients(spelled("modules"), INPUTS, BACKGROUND),
    "lrp": lambda: deep.lrp(spelled("modules"), INPUTS),
    "lrp of one input": lambda: deep.lrp(spelled("modules"), INPUTS, 0).first(),
    "retain": retain_contributions,
}


@pytest.mark.parametrize("compute", RESULTS.values(), ids=RESULTS)
def test_a_result_comes_back_whole_and_read_only(compute):
    result = compute()
    restored = round_trip(result)
    assert type(restored) is getattr(deep, type(result).__name__)
    public_names = [name for name in dir(result) if not name.startswith("_")]
    assert "values" in public_names
    for name in public_names:
        expected = getattr(result, name)
        actual = getattr(restored, name)
        if isinstance(expected, pd.DataFrame | pd.Series):
            assert actual.equals(expected), name
        elif isinstance(expected, np.ndarray):
            np.testing.assert_array_equal(actual, expected, name)
            assert not actual.flags.writeable, name
        elif not callable(expected):
            assert actual == expected, name


def test_rules_come_back_equal():
    rules = [
        deep.Zero(),
        deep.Epsilon(0.1),
        deep.Gamma(2),
        deep.AlphaBeta(3),
        deep.ZPlus(),
        deep.Bounded(0, 1),
    ]
    assert round_trip(rules) == rules


def test_the_error_keeps_its_message_and_reason():
    restored = round_trip(deep.NoRuleError("No rule for layer_norm", "Use another method."))
    assert str(restored) == "No rule for layer_norm. Use another method."
    assert restored.reason == "No rule for layer_norm"
