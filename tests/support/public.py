"""What the package offers its users. The docs' API pages and the test of the docstrings both go by this."""

import inspect
from functools import cached_property

import xai_widgets as xw
from xai_widgets import datasets, deep, errors
from xai_widgets.explainers.networks import NetworkExplainer


def public_objects():
    """Each public function and class, by the path that imports it."""
    found = {}
    for module in (xw, deep, datasets):
        for name in module.__all__:
            thing = getattr(module, name)
            if callable(thing):
                found[f"{module.__name__}.{name}"] = thing
    raised = [
        error for _, error in inspect.getmembers(errors, inspect.isclass) if issubclass(error, Exception)
    ]
    # explain_images returns a NetworkExplainer, which has no short name since it imports torch.
    for thing in (NetworkExplainer, *raised):
        found[f"{thing.__module__}.{thing.__name__}"] = thing
    return found


def public_members(cls):
    """A class's public methods and properties by name, without those that other libraries' bases bring."""
    members = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("xai_widgets"):
            for name, member in vars(base).items():
                is_code = inspect.isfunction(member) or isinstance(
                    member, property | cached_property | classmethod | staticmethod
                )
                is_ours = getattr(member, "__module__", "xai_widgets").startswith(
                    ("xai_widgets", "functools")
                )
                if is_code and is_ours and not name.startswith("_"):
                    members[name] = getattr(cls, name)
    return {name: each for name, each in members.items() if ":meta private:" not in (each.__doc__ or "")}
