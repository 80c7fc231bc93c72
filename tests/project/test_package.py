"""The built wheel, away from the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
JOB = """
import xai_widgets as xw
from sklearn.ensemble import RandomForestClassifier
X, y = xw.datasets.heart_disease()
X = X.select_dtypes("number")
ex = xw.explain(RandomForestClassifier(5).fit(X, y), X, y)
print(xw.__file__, ex.shap().method, len(xw.ForcePlot(ex).wait()._esm) > 10_000)
"""


def test_the_wheel_runs_from_a_folder_it_cannot_write_to_and_compiles_once(tmp_path):
    subprocess.run([sys.executable, "-m", "uv", "build", "-q", "--wheel", "-o", tmp_path, ROOT], check=True)
    site = tmp_path / "site"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    assert len(list(site.glob("xai_widgets/notebooks/**/*.ipynb"))) == 10
    # Permissions do not stop root, but a file in the cache folder's place stops everyone.
    (site / "xai_widgets/trees/kernels/__pycache__").touch()
    environment = os.environ | {
        "PYTHONPATH": str(site),
        "HOME": str(tmp_path),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }
    first, second = (
        subprocess.run(
            [sys.executable, "-c", JOB], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        for _ in range(2)
    )
    assert first.stdout.split() == [str(site / "xai_widgets/__init__.py"), "tree_path", "True"], first.stderr
    assert ("Compiling" in first.stderr, "Compiling" in second.stderr, second.returncode) == (True, False, 0)
