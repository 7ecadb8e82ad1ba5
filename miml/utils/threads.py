"""Control of BLAS threads, so that our own threads and workers never oversubscribe the cores.

NumPy and SciPy may each bring their own BLAS, whose idle threads spin for a while. Code that goes
to and fro between the two is then several times slower than on one thread, so it uses just one.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, which compiled code calls, before the scan)
from joblib import cpu_count, effective_n_jobs
from threadpoolctl import ThreadpoolController

from miml.utils.progress import track

_lock = Lock()
# An entry for each open one_blas_thread block. Every entry is the limiter of the first block, which
# remembers the original number of threads.
_open_blocks: list[Any] = []


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def blas_threads() -> int:
    """Return how many threads BLAS may use now.

    threadpoolctl cannot see Apple's Accelerate, whose limit joblib sets for each worker.
    """
    unseen = int(os.environ.get("VECLIB_MAXIMUM_THREADS") or cpu_count())
    return min((library["num_threads"] for library in _blas().info()), default=unseen)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread.

    Some builds apply the limit to the calling thread and some to the whole process. For the
    latter, the last block to end restores what the first one found.
    """
    with _lock:
        own_limiter = _blas().limit(limits=1)
        first_limiter = _open_blocks[0] if _open_blocks else own_limiter
        _open_blocks.append(first_limiter)
    try:
        yield
    finally:
        with _lock:
            _open_blocks.pop()
            if _open_blocks:
                own_limiter.restore_original_limits()
            else:
                first_limiter.restore_original_limits()


def on_threads(
    work: Callable[[Any], Any], items: Sequence[Any], title: str = "", n_jobs: int | None = None
) -> list[Any]:
    """Map ``work`` over ``items`` on ``n_jobs`` threads, with BLAS held to one in each.

    By default there are as many threads as BLAS could have used. A ``title`` allows a progress bar.
    """

    def work_on_one_blas_thread(item: Any) -> Any:
        with one_blas_thread():
            return work(item)

    n_threads = blas_threads() if n_jobs is None else effective_n_jobs(n_jobs)
    pool = ThreadPoolExecutor(n_threads)
    with one_blas_thread():
        try:
            jobs = [pool.submit(work_on_one_blas_thread, item) for item in items]
            tracked = track(jobs, title) if title else jobs
            return [job.result() for job in tracked]
        finally:
            pool.shutdown(cancel_futures=True)
