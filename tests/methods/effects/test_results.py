"""The public results of the effects, the surrogate tree and LIME."""

import pickle
import re
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

import xai_widgets as xw

CALLS = {
    "ice": lambda ex: ex.ice("a"),
    "pdp": lambda ex: ex.pdp(("a", "b")),
    "surrogate_tree": lambda ex: ex.surrogate_tree(),
    "lime": lambda ex: ex.lime(0, n_samples=200, binned=False),
}


@pytest.fixture(params=CALLS)
def result(request):
    X = pd.DataFrame({"a": np.arange(20.0), "b": list("xy") * 10})
    return CALLS[request.param](xw.explain(lambda X: X.a * (X.b == "x"), X))


def public_fields(result):
    return [field for field in fields(result) if not field.name.startswith("_")]


def test_a_result_survives_pickling(result):
    copy = pickle.loads(pickle.dumps(result))
    assert copy.caption == result.caption
    for field in public_fields(result):
        original = getattr(result, field.name)
        if isinstance(original, pd.DataFrame | pd.Series):
            assert getattr(copy, field.name).equals(original)
        else:
            assert np.array_equal(getattr(copy, field.name), original)


def test_help_describes_every_field(result):
    documented = set(re.findall(r"^\s*(\w+) : ", type(result).__doc__, re.MULTILINE))
    assert documented >= {field.name for field in public_fields(result)} | {"caption"}
