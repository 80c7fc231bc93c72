"""The built wheel, away from the checkout."""

import os
import subprocess
import sys
from importlib.metadata import Distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
JOB = """
import xai_widgets as xw
from sklearn.ensemble import RandomForestClassifier
X, y = xw.datasets.heart_disease()
X = X.select_dtypes("number")
ex = xw.explain(RandomForestClassifier(5).fit(X, y), X, y)
print(xw.__file__, ex.shap().method, len(xw.ForcePlot(ex).wait()._esm) > 10_000)
xw.to_html(xw.ForcePlot(ex), "report.html")
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder into which the wheel alone is installed."""
    folder = tmp_path_factory.mktemp("package")
    uv = [sys.executable, "-m", "uv", "-q"]
    subprocess.run([*uv, "build", "--wheel", "-o", folder, ROOT], check=True)
    [wheel] = folder.glob("*.whl")
    options = ["--no-deps", "--no-cache", "--python", sys.executable, "--target", folder / "site"]
    subprocess.run([*uv, "pip", "install", *options, wheel], check=True)
    return folder / "site"


@pytest.fixture(scope="module")
def distribution(site):
    return Distribution.at(next(site.glob("*.dist-info")))


def test_the_wheel_runs_from_a_folder_it_cannot_write_to_and_compiles_once(site, tmp_path):
    # Permissions do not stop root, but a file in the cache folder's place stops everyone.
    (site / "xai_widgets/trees/kernels/__pycache__").touch()
    environment = os.environ | {
        "PYTHONPATH": str(site),
        "HOME": str(tmp_path),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }
    command = [sys.executable, "-c", JOB]
    first = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert first.returncode == 0, first.stderr
    assert first.stdout.split() == [str(site / "xai_widgets/__init__.py"), "tree_path", "True"]
    assert "Compiling" in first.stderr
    second = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert second.returncode == 0, second.stderr
    assert "Compiling" not in second.stderr
    assert "Mike Bostock, ISC License" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_wheels_command_copies_the_lessons(site, tmp_path):
    assert (site / "xai_widgets/notebooks/demo.ipynb").is_file()
    # A mark tells the wheel's lessons from the checkout's.
    next(site.glob("xai_widgets/notebooks/lessons/1-*.ipynb")).write_text("from the wheel")
    environment = os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [site / "bin/xai-widgets", "lessons", "course"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    first, *others = sorted(tmp_path.glob("course/*"))
    originals = sorted(ROOT.glob("notebooks/lessons/*.ipynb"))
    assert first.read_text() == "from the wheel"
    assert [copy.read_bytes() for copy in others] == [lesson.read_bytes() for lesson in originals[1:]]


def test_no_install_takes_the_ipykernel_that_breaks_views(distribution):
    requirements = map(Requirement, distribution.requires)
    [ipykernel] = [each for each in requirements if each.name == "ipykernel" and each.marker is None]
    allowed = ipykernel.specifier.filter(["6.30.1", "7.0.0", "7.0.1", "7.1.0"])
    assert list(allowed) == ["6.30.1", "7.1.0"]


def test_the_wheel_carries_the_licences(distribution):
    assert distribution.metadata["License-Expression"].startswith("BSD-3-Clause")
    assert "the xai-widgets contributors" in distribution.read_text("licenses/LICENSE")
    notice = distribution.read_text("licenses/NOTICE")
    assert "Mike Bostock" in notice and "Ronny Kohavi" in notice and "Robert Detrano" in notice
