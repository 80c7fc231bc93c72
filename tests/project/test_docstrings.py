"""Shift-Tab answers in full for everything public. pytest runs the examples themselves as doctests."""

import inspect
import re

import ipywidgets
import pytest

from tests.support.public import public_members, public_objects
from xai_widgets.explainers.base import BaseExplainer
from xai_widgets.explainers.selection import Selection

OBJECTS = public_objects()
MADE_BY_THE_PACKAGE = (BaseExplainer, Selection)
"""Users never call these classes, so their arguments are not public."""


def section(docstring, title):
    """The text under a NumPy-style heading."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True)).get(title, "")


def described_names(text):
    """The names that begin a section's entries. An entry counts only with a description under it."""
    entries = re.findall(r"^(\S[^:\n]*?)(?: ?:.*)?\n(?: {4}.*\n)*? {4}\S", text, flags=re.MULTILINE)
    return {name.strip(" *\\") for entry in entries for name in entry.split(",")}


def faults_of(thing):
    # A class's docstring is not inherited, as it would describe the base.
    docstring = inspect.cleandoc(thing.__doc__ or "") if isinstance(thing, type) else inspect.getdoc(thing)
    if not docstring:
        return ["no docstring"]
    if not callable(thing) or (isinstance(thing, type) and issubclass(thing, Exception)):
        return []
    described = described_names(section(docstring, "Parameters"))
    if isinstance(thing, type) and issubclass(thing, MADE_BY_THE_PACKAGE):
        return []
    if isinstance(thing, type) and not issubclass(thing, ipywidgets.Widget):
        # A result's arguments are its attributes, and it refers to its bases for theirs.
        for base in thing.__mro__:
            described |= described_names(section(inspect.cleandoc(base.__doc__ or ""), "Attributes"))
    arguments = [name for name in inspect.signature(thing).parameters if name != "self" and name[0] != "_"]
    return [f"{name} is not described" for name in arguments if name not in described]


@pytest.mark.parametrize("path", OBJECTS)
def test_the_docstring_is_complete(path):
    thing = OBJECTS[path]
    faults = faults_of(thing)
    is_class = isinstance(thing, type)
    needs_example = not is_class or issubclass(thing, ipywidgets.Widget)
    if needs_example and ">>>" not in section(inspect.cleandoc(thing.__doc__ or ""), "Examples"):
        faults.append("no example")
    if is_class:
        for name, member in public_members(thing).items():
            faults += [f"{name}: {fault}" for fault in faults_of(member)]
    assert not faults, "; ".join(faults)


def test_a_missing_or_bare_parameter_is_noticed():
    def function(first, second, bare, absent, **rest):
        """Summary, which speaks of absent.

        Parameters
        ----------
        first, second : int
            Described.
        bare : int
        **rest
            Described.

        Returns
        -------
        absent : int
            Described in another section.
        """

    assert faults_of(function) == ["bare is not described", "absent is not described"]
