"""``python -m benchmarks [part ...]`` prints the figures, and writes them into docs/performance.md."""

import os
import platform
import re
import sys
import warnings
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_limits

from .measure import THREADS

PARTS = {
    "tree_shap": "SHAP on trees",
    "deployed": "SHAP on wrappers and kernel machines, 4,000 rows",
    "dependence": "ICE and partial dependence",
    "importance": "Permutation importance",
    "local": "LIME",
    "agnostic": "Model-agnostic SHAP",
    "decisions": "Counterfactuals, for 1,000 applicants with 20 columns",
    "findings": "Findings and weak spots",
    "feel": "Start-up and growth",
    "waiting": "Waiting for a first answer, or for a file",
    "browser": "In the browser",
    "loads": "Served pages, with every core busy",
    # These two are run by name, in the environment that has torch.
    "networks": "Networks",
    "transformers": "Transformers",
}
PEERS = (
    "shap",
    "shapiq",
    "woodelf-explainer",
    "xgboost-cpu" if sys.platform == "linux" else "xgboost",
    "lightgbm",
    "lime",
    "dice-ml",
    "sliceline",
    "scikit-learn",
    "bqplot",
)
MARKER = "<!-- The benchmark writes what follows. -->"
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


OWN_PEERS = {
    "networks": ("torch", "shap", "captum", "zennit"),
    "transformers": ("torch", "transformers", "shap"),
}


def setting(peers: tuple[str, ...]) -> str:
    cpu = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu.read_text()) if cpu.exists() else None
    machine = f"{model[1] if model else platform.processor()}, {os.cpu_count()} cores, {THREADS} threads"
    versions = ", ".join(f"{name} {version(name)}" for name in peers)
    return f"{machine}; {platform.system()}, Python {platform.python_version()}; {versions}."


def main() -> None:
    warnings.simplefilter("ignore")
    threadpool_limits(THREADS)
    prose, _, figures = PAGE.read_text().partition(MARKER)
    sections = dict(section.rstrip().split("\n\n", 1) for section in figures.split("\n### ")[1:])
    heading = figures.split("\n### ")[0].strip()
    for part in sys.argv[1:] or [part for part in PARTS if part not in OWN_PEERS]:
        table = ["| work | xai-widgets | against | result | target |", "|" + " --- |" * 5]
        print(f"\n{PARTS[part]}", *table, sep="\n")
        for line in import_module(f"benchmarks.{part}").run():
            print(line, flush=True)
            table.append(str(line))
        if part in OWN_PEERS:
            table.insert(0, f"{setting(OWN_PEERS[part])}\n")
        else:
            heading = setting(PEERS)
        sections[PARTS[part]] = "\n".join(table)
        ordered = (f"\n### {title}\n\n{sections[title]}\n" for title in PARTS.values() if title in sections)
        PAGE.write_text(f"{prose}{MARKER}\n\n{heading}\n{''.join(ordered)}")


main()
