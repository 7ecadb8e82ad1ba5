"""Memoisation among a study's runs on one split, so that their common steps are done once.

A step is found by a hash of all its inputs. So sharing never changes a result, and a run that
reuses a step is still charged its time and given its warnings.
"""

import hashlib
import io
import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class _Step(NamedTuple):
    value: Any
    warnings: list[warnings.WarningMessage]
    seconds: float


@dataclass
class _Memo:
    steps: dict[str, _Step] = field(default_factory=dict)
    seconds_saved: float = 0.0


_memo: ContextVar[_Memo | None] = ContextVar("memo", default=None)


@contextmanager
def sharing() -> Iterator[None]:
    """Let :func:`shared` keep its results until the block ends."""
    token = _memo.set(_Memo())
    try:
        yield
    finally:
        _memo.reset(token)


def shared(inputs: Any, compute: Callable[[], T]) -> T:
    """Return ``compute()``, which must depend on ``inputs`` alone. Do not modify the result."""
    memo = _memo.get()
    if memo is None:
        return compute()
    key = _digest(inputs)
    if key in memo.steps:
        memo.seconds_saved += memo.steps[key].seconds
    else:
        started = clock()
        with warnings.catch_warnings(record=True) as caught:
            value = compute()
        memo.steps[key] = _Step(value, caught, clock() - started)
    for warning in memo.steps[key].warnings:
        warnings.warn(warning.message, stacklevel=2)
    return memo.steps[key].value


def _digest(inputs: Any) -> str:
    """Hash by value. ``joblib.hash`` does too, but is many times slower on a thousand bags."""
    content = io.BytesIO()
    pickler = pickle.Pickler(content, pickle.HIGHEST_PROTOCOL)
    pickler.fast = True  # otherwise it also records which parts are the same object
    pickler.dump(inputs)
    return hashlib.sha256(content.getbuffer()).hexdigest()


def clock() -> float:
    """Read a clock, in seconds, that also advances by the time of each step that is reused."""
    memo = _memo.get()
    return perf_counter() + (memo.seconds_saved if memo else 0)
