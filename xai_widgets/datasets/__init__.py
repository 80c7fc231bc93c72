"""Two small public tables and a generator, shipped so that examples run offline."""

from importlib.resources import files

import pandas as pd

from xai_widgets.datasets.synthetic import PLANTED_CAUSE, synthetic_histories

__all__ = ["PLANTED_CAUSE", "census_income", "heart_disease", "synthetic_histories"]


def census_income() -> tuple[pd.DataFrame, pd.Series]:
    """32,561 adults from the 1994 US census, and whether each earned ``">50K"`` or ``"<=50K"``.

    Barry Becker and Ronny Kohavi (1996), UCI Adult, doi:10.24432/C5XW20, CC BY 4.0. A header was added,
    and ``?`` was made a missing value.
    """
    return _load("census_income.csv.gz", "income")


def heart_disease() -> tuple[pd.DataFrame, pd.Series]:
    """303 patients of the Cleveland Clinic, and whether each had heart disease (1) or not (0).

    Andras Janosi, William Steinbrunn, Matthias Pfisterer and Robert Detrano, UCI Heart Disease,
    doi:10.24432/C52P4X, CC BY 4.0. A header was added, codes were spelled out, and the diagnosis made 0/1.
    """
    return _load("heart_disease.csv", "disease")


def _load(name: str, target: str) -> tuple[pd.DataFrame, pd.Series]:
    data = pd.read_csv(str(files(__name__) / name))
    return data.drop(columns=target), data[target]
