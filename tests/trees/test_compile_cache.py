"""The package works where numba has no folder to cache its kernels in."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import xai_widgets as xw

# A stump that predicts 8 for one row and 4 for three, so that the first row lies 3 above the mean.
SCRIPT = """
import xai_widgets as xw
from sklearn.tree import DecisionTreeRegressor

X = [[0.0], [1.0], [1.0], [1.0]]
stump = DecisionTreeRegressor().fit(X, [8, 4, 4, 4])
result = xw.explain(stump, X).shap()
print(xw.__file__)
print(result.method)
print(round(result.values.iloc[0, 0], 9))
"""


def test_tree_shap_runs_when_neither_the_package_nor_home_is_writable(tmp_path):
    package = tmp_path / "site" / "xai_widgets"
    shutil.copytree(Path(xw.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not stop root, but a file in a folder's place stops everyone.
    for source in list(package.rglob("__init__.py")):
        (source.parent / "__pycache__").touch()
    home = tmp_path / "home"
    home.touch()
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    environment = os.environ | {
        "PYTHONPATH": str(package.parent),
        "HOME": str(home),
        "XDG_CACHE_HOME": str(home / "cache"),
        "TMPDIR": str(temporary),
    }
    environment.pop("NUMBA_CACHE_DIR", None)

    run = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, capture_output=True, text=True
    )

    assert run.stdout.splitlines() == [str(package / "__init__.py"), "tree_path", "3.0"], run.stderr
    assert list(temporary.iterdir()) == []
    assert list(tmp_path.rglob("*.nbi")) == []
