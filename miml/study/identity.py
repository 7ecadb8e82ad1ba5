"""A text that identifies an estimator with all its parameters, the same in every process."""

import dis
import hashlib
import inspect
import json
import sysconfig
from collections.abc import Iterator
from types import CodeType
from typing import Any

import joblib
import numpy as np

from miml.learners.base import Learner
from miml.learners.embedding import MedoidEmbedding

# Code of these packages is not part of a key. Each notebook's check guards their stored rows.
_TRUSTED = ("miml", "sklearn", "numpy", "scipy", "builtins", "abc", "typing")
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_MUTATORS = ("add", "append", "clear", "extend", "insert", "pop", "setdefault", "update")


def digest(text: str) -> str:
    """Sixteen hexadecimal digits."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def describe(value: Any) -> str:
    """For example ``MIMLSVM(C=10, ...)``. A user's class or function adds a digest of its code."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return repr(value)
    if isinstance(value, list | tuple | range) or (
        isinstance(value, np.ndarray) and value.ndim == 1
    ):
        items = ", ".join(map(describe, value))
        return f"[{items if len(value) <= 100 else '#' + digest(items)}]"
    if isinstance(value, dict | set | frozenset):
        entries = value.items() if isinstance(value, dict) else value
        return f"{{{', '.join(sorted(map(describe, entries)))}}}"
    if inspect.isclass(value) or inspect.isfunction(value):
        return _name(value)
    if callable(value) and getattr(value, "__module__", None) == "numpy":
        return value.__name__
    if hasattr(value, "get_params"):
        parameters = sorted(value.get_params(deep=False).items())
        if isinstance(value, Learner | MedoidEmbedding):
            parameters = [p for p in parameters if p[0] != "verbose" and p != ("max_exact", 5000)]
        return f"{_name(type(value))}({', '.join(f'{k}={describe(v)}' for k, v in parameters)})"
    return f"{_name(type(value))}#{joblib.hash(value)}"


def _name(thing: Any, inside: tuple[Any, ...] = ()) -> str:
    """``inside`` holds the classes and functions being described, which may refer to themselves."""
    owners = inspect.getmro(thing) if inspect.isclass(thing) else [thing]
    foreign = [owner for owner in owners if owner.__module__.split(".")[0] not in _TRUSTED]
    if not foreign or thing in inside:
        return thing.__name__
    inside = (*inside, *owners)
    members = [m for c in foreign for m in (vars(c).items() if inspect.isclass(c) else [("", c)])]
    parts = []
    for name, member in members:
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if inspect.isfunction(function):
            function = inspect.unwrap(function)
            if not function.__module__.startswith("sklearn"):  # it plants methods in subclasses
                captured = [cell.cell_contents for cell in function.__closure__ or ()]
                values = [*captured, function.__defaults__, function.__kwdefaults__]
                values += _globals(function)
                parts.append([name, _code(function.__code__), *(_held(v, inside) for v in values)])
        elif not name.startswith("__") and isinstance(
            member, str | int | float | list | tuple | dict
        ):
            parts.append([name, describe(member)])
    return f"{thing.__name__}#{digest(json.dumps(sorted(parts)))}"


def _is_users(thing: Any) -> bool:
    """Whether it comes from a notebook, a script or a module beside them, not from a package."""
    module = thing if inspect.ismodule(thing) else inspect.getmodule(thing)
    if module is None or module.__name__ == "__main__":
        return True
    file = getattr(module, "__file__", None)
    ours = module.__name__.split(".")[0] in _TRUSTED
    return bool(file) and not ours and not str(file).startswith(_INSTALLED)


def _globals(function: Any) -> list[Any]:
    """The helpers and constants that a user's function reads. What it writes to is mere state."""
    if not _is_users(function):
        return []
    steps = list(_instructions(function.__code__))
    read: set[str] = set()
    written: set[str] = set()
    for i, step in enumerate(steps):
        after = steps[i + 1 : i + 3]
        stores = any(s.opname in ("STORE_SUBSCR", "COPY") for s in after[1:])
        mutates = stores or any(s.argval in _MUTATORS for s in after[:1] if type(s.argval) is str)
        if step.opname in ("LOAD_GLOBAL", "STORE_GLOBAL"):
            changes = step.opname == "STORE_GLOBAL"
            is_container = isinstance(function.__globals__.get(step.argval), list | dict | set)
            (written if changes or (mutates and is_container) else read).add(step.argval)
    found = []
    for name in sorted((read - written).intersection(function.__globals__)):
        value = getattr(function.__globals__[name], "py_func", function.__globals__[name])
        if inspect.ismodule(value):
            attributes = sorted({s.argval for s in steps if type(s.argval) is str} & {*vars(value)})
            found += [getattr(value, a) for a in attributes] if _is_users(value) else []
        else:
            found.append(value)
    data = str | int | float | list | tuple | dict | set | np.ndarray | np.generic
    code = [v for v in found if inspect.isclass(v) or inspect.isfunction(v)]
    plain = [v for v in found if not inspect.isclass(v)]
    return [
        *filter(_is_users, code),
        *(v for v in plain if isinstance(v, data) or _is_estimator(v)),
    ]


def _is_estimator(value: Any) -> bool:
    return hasattr(type(value), "get_params")


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _held(value: Any, inside: tuple[Any, ...]) -> str:
    if inspect.isclass(value) or inspect.isfunction(value):
        return _name(value, inside)
    return value.__name__ if inspect.ismodule(value) else describe(value)


def _code(code: CodeType) -> str:
    constants = [_code(c) if isinstance(c, CodeType) else describe(c) for c in code.co_consts]
    return json.dumps([code.co_name, code.co_code.hex(), code.co_names, constants])
