"""What the labs and the neighbours' setting tell a student."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

import xai_widgets as xw
from tests.support import pictured


@settings(max_examples=15)
@given(st.integers(0, 300_000), st.integers(0, 300_000))
def test_the_taxis_shares_are_shown_to_the_cent_and_add_up(alone, together):
    lab = xw.TaxiLab({"A": alone / 100, "ABC": together / 100})
    amounts = re.findall(r"−?[\d,]+\.\d\d", lab._head.value)
    *shares, total = (int(re.sub("[,.]", "", amount).replace("−", "-")) for amount in amounts)
    assert sum(shares) == total == together
    assert (100 * lab.values - shares).abs().max() < 1
    lab.close()


def test_the_lime_lab_says_why_it_draws_no_line():
    assert "No line is drawn" in xw.LimeLab(point=(-0.9, 1.9))._head.value
    assert "No line is drawn" not in xw.LimeLab()._head.value


def test_neighbours_are_a_part_of_a_small_table():
    ex = pictured.heart()
    assert "nearest 50 rows" in ex.lime(120, locality="local").note
    assert abs(ex.lime(120, locality="local").weights.iloc[0] - ex.lime(120).weights.iloc[0]) > 0.01
