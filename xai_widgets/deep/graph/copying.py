"""Makes a private copy of a network, which can be put in evaluation mode without touching the original.

Views compute in the background, where switching the original's mode could spoil a cell that trains it. `deepcopy` would
not do: it fails on a stored activation or a lock, and leaves lambdas calling the original.
"""

from collections import OrderedDict
from copy import deepcopy
from functools import partial
from types import CellType, FunctionType, MethodType
from typing import Any

import torch
from torch import Tensor, nn

_IMMUTABLE_TYPES = frozenset((bool, int, float, str, type(None)))
_DICT_TYPES = (dict, OrderedDict)


def copy_network(net: nn.Module, shares_weights: bool = False) -> nn.Module:
    """Copies modules and tensors, and whatever leads to them. Other objects, such as loggers, are shared."""
    shared = net.parameters() if shares_weights else ()
    copy: nn.Module = _copy(
        net, {id(each): nn.Parameter(each.detach(), requires_grad=False) for each in shared}
    )
    return copy


def _copy(value: Any, memo: dict[int, Any]) -> Any:
    """`memo` maps the id of each object seen to its copy, so that shared parts stay shared and cycles end."""
    if id(value) in memo:
        return memo[id(value)]
    copy = value
    if type(value) in _DICT_TYPES:
        copy = type(value)()
        memo[id(value)] = copy
        for key, item in value.items():
            copy[key] = _copy(item, memo)
    elif type(value) in (list, tuple):
        copy = type(value)(_copy(item, memo) for item in value)
    elif isinstance(value, nn.Parameter):
        copy = nn.Parameter(value.detach().clone(), requires_grad=False)
    elif isinstance(value, Tensor):
        copy = value.detach().clone()
    elif isinstance(value, torch.jit.ScriptModule):
        copy = deepcopy(value)
    elif isinstance(value, nn.Module):
        copy = _copy_module(value, memo)
    elif isinstance(value, MethodType):
        copy = MethodType(value.__func__, _copy(value.__self__, memo))
    elif isinstance(value, partial):
        copy = partial(_copy(value.func, memo), *_copy(value.args, memo), **_copy(value.keywords, memo))
    elif isinstance(value, FunctionType):
        copy = _copy_closure(value, memo)
    memo[id(value)] = copy
    return copy


def _copy_module(module: nn.Module, memo: dict[int, Any]) -> nn.Module:
    copy = object.__new__(type(module))
    memo[id(module)] = copy
    attributes = vars(copy)
    for name, value in vars(module).items():
        # Most attributes are settings or empty dicts of hooks, so those take a short cut.
        value_type = type(value)
        if value_type in _IMMUTABLE_TYPES:
            attributes[name] = value
        elif value_type in _DICT_TYPES and not value:
            attributes[name] = value_type()
        else:
            attributes[name] = _copy(value, memo)
    return copy


def _copy_closure(function: FunctionType, memo: dict[int, Any]) -> FunctionType:
    """A function that has captured modules is rebuilt around their copies. Any other is shared."""
    captured = [_contents(cell) for cell in function.__closure__ or ()]
    if not any(isinstance(value, nn.Module) for value in captured):
        return function
    copied = [_copy(value, memo) if isinstance(value, nn.Module) else value for value in captured]
    cells = tuple(CellType(value) for value in copied)
    copy = FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__, closure=cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # the variable has not been assigned
        return None
