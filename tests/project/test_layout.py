"""The repository keeps its shape, and its lock file keeps up."""

import ast
import re
import tomllib
from collections import Counter
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PYTHON_FILES = sorted(
    path for folder in ("xai_widgets", "tests", "benchmarks") for path in ROOT.glob(f"{folder}/**/*.py")
)


def test_the_package_has_at_most_six_loose_modules():
    assert 0 < len(list(ROOT.glob("xai_widgets/*.py"))) <= 6


def test_no_source_folder_has_more_than_sixteen_entries():
    sources = [*PYTHON_FILES, *ROOT.glob("js/src/**/*.*"), *ROOT.glob("js/test/*.*js")]
    entries = {entry for path in sources for entry in (path, *path.parents) if ROOT in entry.parents}
    counts = Counter(entry.parent for entry in entries if entry.name != "__init__.py")
    assert counts[ROOT / "js/src/core"] > 0
    assert {folder: count for folder, count in counts.items() if count > 16} == {}


def packed_assignments(source):
    """The lines with an assignment like `a, b = x, y`. A swap is one statement, and does not count."""
    lines = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Tuple):
            values = {ast.unparse(value) for value in node.value.elts}
            for target in node.targets:
                if isinstance(target, ast.Tuple) and values != {ast.unparse(name) for name in target.elts}:
                    lines.append(node.lineno)
    return lines


def test_each_assignment_has_a_line_of_its_own():
    assert packed_assignments("a, b = b, a\na, b = 1, 2\na, b = pair\npair = 1, 2") == [2]
    places = [
        f"{path.relative_to(ROOT)}:{line}"
        for path in PYTHON_FILES
        for line in packed_assignments(path.read_text(encoding="utf-8"))
    ]
    assert not places, "\n".join(places)


def test_the_lock_file_pins_every_dependency_and_names_no_place():
    lock = (ROOT / "requirements.lock").read_text()
    assert "/" not in lock
    pins = re.findall(r"^([\w.-]+)==(\S+)", lock, re.MULTILINE)

    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    groups = {name: lines for name, lines in settings["dependency-groups"].items() if name != "benchmarks"}
    lists = [
        settings["project"]["dependencies"],
        *settings["project"]["optional-dependencies"].values(),
        *groups.values(),
    ]
    requirements = [Requirement(line) for lines in lists for line in lines if isinstance(line, str)]
    for requirement in requirements:
        wanted = canonicalize_name(requirement.name)
        if wanted not in ("torch", "xai-widgets"):
            versions = [version for name, version in pins if name == wanted]
            assert list(requirement.specifier.filter(versions)), f"Run 'make lock' for {requirement}."
