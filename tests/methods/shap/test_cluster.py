"""Model-agnostic work on a real, local Dask cluster."""

import os
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import xai_widgets as xw

distributed = pytest.importorskip("distributed")


class Witness:
    """A model that leaves a trace of each time that it is sent, and of each process that calls it."""

    def __init__(self, folder, fatal_call=None):
        self.folder = Path(folder)
        self.fatal_call = fatal_call
        self.home = os.getpid()
        self.calls = 0

    def __getstate__(self):
        if os.getpid() == self.home:
            (self.folder / f"sent {time.monotonic_ns()}").touch()
        return self.__dict__ | {"calls": 0}

    def __call__(self, X):
        self.calls += 1
        if os.getpid() != self.home:
            (self.folder / f"worker {os.getpid()}").touch()
            if self.calls == self.fatal_call and not (self.folder / "killed").exists():
                (self.folder / "killed").touch()
                os._exit(1)
        return np.tanh(X.to_numpy().sum(axis=1)) * X.c0


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


X = pd.DataFrame(np.random.default_rng(0).normal(size=(160, 12))).add_prefix("c")


def test_a_cluster_gives_the_serial_numbers_and_gets_the_model_once(client, tmp_path):
    serial, ex = (xw.explain(Witness(tmp_path), X) for _ in range(2))
    with joblib.parallel_config(backend="dask"):
        spread = ex.shap()
        assert len(list(tmp_path.glob("sent *"))) == 1
        curves = ex.ice("c1").curves
        ranking = ex.interactions(max_rows=30)
    assert len(list(tmp_path.glob("worker *"))) == 2
    assert_frame_equal(spread.values, serial.shap().values, check_exact=True)
    assert_frame_equal(spread.stderr, serial.shap().stderr, check_exact=True)
    assert_frame_equal(curves, serial.ice("c1").curves, check_exact=True)
    assert_frame_equal(ranking, serial.interactions(max_rows=30), check_exact=True)


def test_a_worker_killed_halfway_changes_nothing(client, tmp_path):
    with joblib.parallel_config(backend="dask"):
        spread = xw.explain(Witness(tmp_path, fatal_call=22), X).shap()
    assert (tmp_path / "killed").exists()
    assert_frame_equal(spread.values, xw.explain(Witness(tmp_path), X).shap().values, check_exact=True)
