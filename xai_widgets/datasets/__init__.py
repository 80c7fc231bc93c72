"""Two small public tables and a generator of histories, shipped so that examples run offline."""

from importlib.resources import files

import pandas as pd

from xai_widgets.datasets.synthetic import PLANTED_CAUSE, synthetic_histories

__all__ = ["PLANTED_CAUSE", "census_income", "heart_disease", "synthetic_histories"]


def census_income() -> tuple[pd.DataFrame, pd.Series]:
    """Load the census income table: 32,561 adults from the 1994 US census.

    Returns
    -------
    X : DataFrame of shape (32561, 14)
        Numbers and text, with missing values.
    y : Series of shape (32561,)
        Whether each person earned ``">50K"`` or ``"<=50K"`` dollars a year.

    References
    ----------
    Barry Becker and Ronny Kohavi (1996), UCI Adult, doi:10.24432/C5XW20, CC BY 4.0. A header was added, and ``?``
    was made a missing value.

    Examples
    --------
    >>> from xai_widgets.datasets import census_income
    >>> X, y = census_income()
    >>> X.shape
    (32561, 14)
    >>> y.value_counts().to_dict()
    {'<=50K': 24720, '>50K': 7841}
    """
    return _load("census_income.csv.gz", target="income")


def heart_disease() -> tuple[pd.DataFrame, pd.Series]:
    """Load the heart disease table: 303 patients of the Cleveland Clinic.

    Returns
    -------
    X : DataFrame of shape (303, 13)
        Numbers and text, with a few missing values.
    y : Series of shape (303,)
        Whether each patient had heart disease (1) or not (0).

    References
    ----------
    Andras Janosi, William Steinbrunn, Matthias Pfisterer and Robert Detrano, UCI Heart Disease, doi:10.24432/C52P4X,
    CC BY 4.0. A header was added, codes were spelled out, and the diagnosis made 0/1.

    Examples
    --------
    >>> from xai_widgets.datasets import heart_disease
    >>> X, y = heart_disease()
    >>> X.shape
    (303, 13)
    >>> y.value_counts().to_dict()
    {0: 164, 1: 139}
    """
    return _load("heart_disease.csv", target="disease")


def _load(file_name: str, target: str) -> tuple[pd.DataFrame, pd.Series]:
    data = pd.read_csv(str(files(__name__) / file_name))
    return data.drop(columns=target), data[target]
