"""``python -m benchmarks [part ...]`` prints the figures. With no part named, it also writes them into the docs."""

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
    "dependence": "ICE and partial dependence",
    "agnostic": "Model-agnostic SHAP",
    "feel": "Start-up and growth",
    "browser": "In the browser",
}
PEERS = (
    "shap",
    "shapiq",
    "woodelf-explainer",
    "xgboost-cpu" if sys.platform == "linux" else "xgboost",
    "lightgbm",
    "scikit-learn",
    "bqplot",
)
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def main() -> None:
    warnings.simplefilter("ignore")
    threadpool_limits(THREADS)
    report: list[str] = []

    def say(text: object) -> None:
        print(text, flush=True)
        report.append(str(text))

    cpu = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu.read_text()) if cpu.exists() else None
    say(
        f"{model[1] if model else platform.processor()}, {os.cpu_count()} cores, {THREADS} threads; "
        f"{platform.system()}, Python {platform.python_version()}; "
        + ", ".join(f"{name} {version(name)}" for name in PEERS)
        + "."
    )
    for part in sys.argv[1:] or PARTS:
        say(f"\n### {PARTS[part]}\n\n| work | xai-widgets | against | result | target |\n|" + " --- |" * 5)
        for line in import_module(f"benchmarks.{part}").run():
            say(line)
    if len(sys.argv) == 1:
        before, marker, _ = PAGE.read_text().partition("<!-- The benchmark writes what follows. -->")
        PAGE.write_text(f"{before}{marker}\n\n" + "\n".join(report) + "\n")


main()
