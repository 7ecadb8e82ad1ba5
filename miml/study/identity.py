"""A text that identifies an estimator, the same in every process, by which its runs are keyed.

It covers all parameters and, for a user's own class, its source and the globals that it uses. What
a fit itself does to a global, such as logging its calls in a list, does not count as an edit.
"""

import ast
import hashlib
import inspect
import json
import linecache
import marshal
import re
import symtable
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from importlib.util import find_spec, resolve_name
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.frozen import FrozenEstimator

from miml.learners.base import Learner
from miml.learners.elm.embedding import MedoidEmbedding
from miml.migrations import IMPLIED_IN_KEYS
from miml.utils.types import Estimator

_DATA = str | int | float | list | tuple | range | dict | set | frozenset | np.ndarray | np.generic
_MAX_LIST_LENGTH = 100  # items; a longer one is given by its digest


# Code of these packages is not part of a key. Each notebook's check guards their stored rows.
_TRUSTED = ("miml", "miml_compendium", "sklearn", "numpy", "scipy", "builtins", "abc", "typing")
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def digest(text: str) -> str:
    """Hash a text to sixteen hexadecimal digits."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def describe(value: Any) -> str:
    """Describe an estimator, as in ``MIMLSVM(C=10, ...)``. A user's code adds a digest."""
    return _Describer().parameter(value)


def users_modules(value: Any) -> set[ModuleType]:
    """Return the user's own modules from which ``value`` takes code."""
    describer = _Describer()
    describer.parameter(value)
    return describer.modules


class _Describer:
    """One walk through an estimator, and through all that a user's code in it refers to."""

    def __init__(self) -> None:
        self.modules: set[ModuleType] = set()
        self._met: dict[int, Any] = {}  # by id; a user's code and data may refer to themselves

    def parameter(self, value: Any, *, held: bool = False) -> str:
        """Describe a parameter's value or, with ``held``, data that a user's code holds."""
        part = self._held if held else self.parameter
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | int | float):
            return repr(value)
        is_vector = isinstance(value, np.ndarray) and value.ndim == 1
        if is_vector or isinstance(value, list | tuple | range):
            items = ", ".join(map(part, value))
            return f"[{items}]" if len(value) <= _MAX_LIST_LENGTH else f"[#{digest(items)}]"
        if isinstance(value, dict):
            pairs = (f"[{part(key)}, {part(item)}]" for key, item in value.items())
            return f"{{{', '.join(sorted(pairs))}}}"
        if isinstance(value, set | frozenset):
            return f"{{{', '.join(sorted(map(part, value)))}}}"
        if inspect.isclass(value) or inspect.isfunction(value):
            return self._code(value)
        if callable(value) and getattr(value, "__module__", None) == "numpy":
            return value.__name__
        if isinstance(value, FrozenEstimator):  # what it has learned is a setting too
            return f"FrozenEstimator({part(value.estimator)}#{joblib.hash(value.estimator)})"
        if hasattr(value, "get_params"):
            listed = ", ".join(f"{name}={part(setting)}" for name, setting in _settings(value))
            return f"{self._code(type(value))}({listed})"
        if isinstance(value, partial):
            return f"partial{part([value.func, value.args, value.keywords])}"
        return f"{self._code(type(value))}#{joblib.hash(value)}"

    def _code(self, thing: Any) -> str:
        """Name a class or function, with a digest of its source unless that is trusted."""
        lineage = inspect.getmro(thing) if inspect.isclass(thing) else [thing]
        foreign = [each for each in lineage if not is_trusted(each.__module__)]
        if not foreign or id(thing) in self._met:
            return thing.__name__
        self._met[id(thing)] = thing
        parts = [part for each in foreign for part in self._definition(each)]
        return f"{thing.__name__}#{digest(json.dumps(parts))}"

    def _definition(self, owner: Any) -> list[str]:
        """Return the file that defines a class or function, and each of its members."""
        parts = self._module(sys.modules.get(owner.__module__))
        members = vars(owner) if inspect.isclass(owner) else {"": owner}
        for name, member in sorted(members.items()):
            member = _unwrapped(member)
            if inspect.isfunction(member):
                if not is_trusted(member.__module__):  # scikit-learn plants methods in classes
                    parts += [name, *self._function(member)]
            elif not name.startswith("__") and (is_users(owner) or isinstance(member, _DATA)):
                parts += [name, self._held(member)]
        return parts

    def _module(self, module: ModuleType | None) -> list[str]:
        if module and is_users(module):
            self.modules.add(module)
        return module_source(module)

    def _function(self, function: Any) -> list[str]:
        """Return a function's text, and the present values of what it uses, which no text shows."""
        text, names = function_source(function)
        values = [cell.cell_contents for cell in function.__closure__ or ()]
        values += [function.__defaults__, function.__kwdefaults__]
        if is_users(function):
            values += _globals(function.__globals__, names)
            words = {*names, *re.findall(r"\w+", text)}
            for module in [
                value for value in values if inspect.ismodule(value) and is_users(value)
            ]:
                values += _globals(vars(module), words)  # as in helpers.RATE
        return [text, *map(self._held, values)]

    def _held(self, value: Any) -> str:
        """Describe what a user's code refers to. A library's code counts by name alone."""
        value = _unwrapped(value)
        if inspect.ismodule(value):
            return digest("".join(self._module(value))) if is_users(value) else value.__name__
        if inspect.isclass(value) or inspect.isfunction(value):
            return self._code(value) if is_users(value) else value.__name__
        if value is None or isinstance(value, str | int | float | tuple | frozenset):
            return self.parameter(value, held=True)
        if id(value) in self._met:
            return "met before"
        self._met[id(value)] = value
        if isinstance(value, _DATA | partial) or hasattr(type(value), "get_params"):
            return self.parameter(value, held=True)
        if isinstance(value, pd.DataFrame | pd.Series | PurePath):
            return joblib.hash(value)
        if sparse.issparse(value):
            return joblib.hash((value.shape, sparse.find(value)))
        is_setting = type(value).__module__.startswith("sklearn.")  # a splitter or a scorer
        if is_setting or isinstance(value, SimpleNamespace | Namespace) or is_users(type(value)):
            slots = {name: getattr(value, name, None) for name in getattr(value, "__slots__", ())}
            return self.parameter([type(value), getattr(value, "__dict__", slots)], held=True)
        return str(getattr(value, "__name__", type(value).__name__))  # a logger, a lock


def _settings(estimator: Estimator) -> list[tuple[str, Any]]:
    """Return an estimator's parameters, without those of ours that are not part of a key."""
    settings = estimator.get_params(deep=False)
    if isinstance(estimator, Learner | MedoidEmbedding):
        settings.pop("verbose", None)
        settings = {
            name: value
            for name, value in settings.items()
            if name not in IMPLIED_IN_KEYS or value != IMPLIED_IN_KEYS[name]
        }
    return sorted(settings.items())


def _globals(scope: dict[str, Any], names: Collection[str]) -> list[Any]:
    return [as_set_by_user(scope, name) for name in sorted(names) if name in scope]


def _unwrapped(thing: Any) -> Any:
    """Unwrap the function inside a property, a method or a library's decorator."""
    if isinstance(thing, cached_property):
        return _unwrapped(thing.func)
    if isinstance(thing, property):
        return _unwrapped(thing.fget)
    if inspect.isclass(thing) or (inspect.isfunction(thing) and is_users(thing)):
        return thing
    if not (callable(thing) or isinstance(thing, classmethod)):
        return thing
    inner = getattr(thing, "__wrapped__", None) or getattr(thing, "__func__", None)
    return thing if inner is None else _unwrapped(inner)


def is_trusted(module: Any) -> bool:
    """Check whether the module of this name is miml's, or of a library that miml stands on."""
    return str(module).partition(".")[0] in _TRUSTED


def is_users(thing: Any) -> bool:
    """Check whether code is from the user's notebook or script, or from a file beside them."""
    if inspect.isfunction(thing):
        scope = thing.__globals__
    elif inspect.ismodule(thing):
        scope = vars(thing)
    else:
        scope = getattr(sys.modules.get(thing.__module__), "__dict__", {})
    if is_trusted(scope.get("__name__")):
        return False
    if scope.get("__file__"):
        return not scope["__file__"].startswith(_INSTALLED)
    return scope.get("__spec__") is None  # typed in, and not built into Python


def module_source(module: ModuleType | None) -> list[str]:
    """Return the text of an imported module's file, and of all the user's files that it imports.

    A script or notebook gives none: it also holds the study, which may change without harm.
    """
    spec = getattr(module, "__spec__", None)
    pending = [spec] if spec and module is not sys.modules["__main__"] else []
    texts: dict[str, str] = {}
    while pending:
        spec = pending.pop()
        if spec.name not in texts and Path(str(spec.origin)).suffix == ".py":
            texts[spec.name] = _read(spec.origin)
            pending += _own_imports(texts[spec.name], spec.parent)
    return [texts[name] for name in sorted(texts)]


def _read(file: str) -> str:
    """Return the text of a file or of a notebook's cell; empty if there is none."""
    linecache.checkcache(file)
    return "".join(linecache.getlines(file))


def _own_imports(text: str, package: str) -> Iterator[Any]:
    """Yield the specs of the user's modules that ``text`` imports, wherever it does."""
    for name in _imported_names(text):
        with suppress(ImportError, ValueError):  # not every imported name is a module
            name = resolve_name(name, package)
            top = find_spec(name.partition(".")[0])
            if top and not is_trusted(name) and not str(top.origin).startswith(_INSTALLED):
                yield from filter(None, [find_spec(name)])


@lru_cache(maxsize=256)
def _imported_names(text: str) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            prefix = f"{module}." if node.module else module
            names += [module, *(prefix + alias.name for alias in node.names)]
    return names


def function_source(function: FunctionType) -> tuple[str, list[str]]:
    """Return the text of a function, and the global names that it uses.

    Where no text can be trusted, the function as it was loaded stands in for it.
    """
    code = function.__code__
    text = _read(code.co_filename)
    if _is_source_of(code, text):
        names = _global_names(symtable.symtable(text, "source", "exec"), code.co_name)
        return inspect.getsource(code), sorted(set(names))
    names = (name for inner in _nested(code) for name in inner.co_names)
    return marshal.dumps(_without_place(code), 2).hex(), sorted(set(names))


def _is_source_of(code: CodeType, text: str) -> bool:
    if code.co_name == "<lambda>":  # it may share its line with another
        return False
    if Path(code.co_filename).exists():  # a file may have been edited since it was loaded
        return code in _definitions(text)
    return bool(text and _definitions(text))  # a notebook's cell has text; Python's prompt has none


@lru_cache(maxsize=256)
def _definitions(text: str) -> set[CodeType]:
    """Return the functions that running ``text`` defines."""
    try:
        return set(_nested(compile(text, "source", "exec", dont_inherit=True)))
    except SyntaxError:
        return set()


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _without_place(code: CodeType) -> CodeType:
    constants = [_without_place(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return code.replace(co_filename="", co_firstlineno=1, co_consts=tuple(constants))


def _global_names(table: symtable.SymbolTable, function: str | None) -> Iterator[str]:
    """Yield the globals that the functions called ``function`` use; with None, all in ``table``."""
    if function is None or table.get_name() == function:
        yield from (symbol.get_name() for symbol in table.get_symbols() if symbol.is_global())
        function = None
    for child in table.get_children():
        yield from _global_names(child, function)


@dataclass
class _Global:
    scope: dict[str, Any]
    name: str
    before_fitting: Any = None
    after_fitting: Any = None

    def as_set_by_user(self) -> Any:
        value = self.scope.get(self.name)
        return self.before_fitting if _is_same(value, self.after_fitting) else value


_watched: dict[tuple[int, str], _Global] = {}


def as_set_by_user(scope: dict[str, Any], name: str) -> Any:
    """Return a global's value; or, if only fits have changed it, its value before them."""
    return _watched.setdefault((id(scope), name), _Global(scope, name)).as_set_by_user()


@contextmanager
def fitting() -> Iterator[None]:
    """Count whatever happens to the watched globals in this block as a side effect."""
    before = {key: _snapshot(variable.as_set_by_user()) for key, variable in _watched.items()}
    try:
        yield
    finally:
        for key, value in before.items():
            variable = _watched[key]
            variable.before_fitting = value
            variable.after_fitting = _snapshot(variable.scope.get(variable.name))


def _snapshot(value: Any) -> Any:
    return value.copy() if isinstance(value, list | dict | set) else value


def _is_same(value: Any, snapshot: Any) -> bool:
    """Check whether ``value`` is the snapshot's object, or holds the very same objects."""
    if type(value) is not type(snapshot) or not isinstance(value, list | dict | set):
        return value is snapshot
    if isinstance(value, set):
        return value == snapshot
    if isinstance(value, dict):
        value, snapshot = [*value, *value.values()], [*snapshot, *snapshot.values()]
    return list(map(id, value)) == list(map(id, snapshot))
