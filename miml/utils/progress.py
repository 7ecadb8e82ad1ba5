"""Progress bars and timings for the stages of a fit. Bars show only on request."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")

_shown = ContextVar("shown", default=False)


@contextmanager
def showing(verbose: bool) -> Iterator[None]:
    """Show the bars of this block if ``verbose``, or if an enclosing block shows them."""
    token = _shown.set(bool(verbose) or _shown.get())
    try:
        yield
    finally:
        _shown.reset(token)


def track(steps: Collection[T], title: str) -> Iterable[T]:
    """Iterate over ``steps``, with a progress bar if bars are shown and there are several steps."""
    if not _shown.get() or len(steps) < 2:
        return steps
    from tqdm import tqdm

    return tqdm(steps, title, leave=False, mininterval=0.5)


@contextmanager
def stage(seconds: dict[str, float], name: str) -> Iterator[None]:
    """Add the wall time of the block to ``seconds[name]``."""
    start = perf_counter()
    yield
    seconds[name] = seconds.get(name, 0.0) + perf_counter() - start
