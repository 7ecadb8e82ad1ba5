"""Where runs are computed: in local processes, or on a Dask cluster through joblib's backend."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from types import ModuleType
from typing import Any

import cloudpickle
from joblib import Parallel, delayed, parallel_config
from joblib.externals.loky import get_reusable_executor
from joblib.parallel import get_active_backend

from miml.study.identity import users_modules
from miml.study.runs import Payload, Run, perform
from miml.study.store import Row

_ATTEMPTS = 4

Tasks = dict[str, tuple[list[Run], Payload]]  # runs that one worker does, by the first one's key


class _PickledRun:
    """A run on its way to a worker, together with the user's own modules as they are here.

    A worker would otherwise import them itself. It would miss a value that was set after the import
    and, once it had imported them, every edit.
    """

    def __init__(self, run: Run) -> None:
        self.run = run

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            content = _pickled(self.run, users_modules(self.run.estimator))
        except Exception:  # something in them cannot be copied, so the worker has to import them
            content = _pickled(self.run, set())
        return _unpack, (content,)


def _pickled(run: Run, modules: set[ModuleType]) -> bytes:
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(run)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _unpack(content: bytes) -> _PickledRun:
    return _PickledRun(cloudpickle.loads(content))


def _perform(pickled_runs: list[_PickledRun], payload: Payload) -> list[Row]:
    return perform([pickled.run for pickled in pickled_runs], payload)


def _results(tasks: Tasks, n_jobs: int | None) -> Iterator[list[Row]]:
    jobs = [
        delayed(_perform)([*map(_PickledRun, runs)], payload) for runs, payload in tasks.values()
    ]
    return Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(jobs)


def compute(
    tasks: Tasks, keep: Callable[[list[Row]], None], n_jobs: int | None, scheduler: str | None
) -> None:
    """Hand each task's rows to ``keep`` when it ends. That runs here, so workers write nothing."""
    backend, _ = get_active_backend()
    callers_client = getattr(backend, "client", None)  # if they have made Dask the backend
    if scheduler:
        with _connect(scheduler) as client:
            _on_dask(tasks, keep, client)
    elif callers_client and not any(runs[0].timed for runs, _ in tasks.values()):
        _on_dask(tasks, keep, callers_client)
    else:
        with parallel_config(backend="loky", inner_max_num_threads=1):
            for rows in _results(tasks, n_jobs):
                keep(rows)


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise RuntimeError("A scheduler needs Dask: pip install distributed") from None
    try:
        return Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"No Dask scheduler answers at {scheduler}: {error}") from None


def _wait_for_a_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=600)
    except TimeoutError:
        raise
    except (AttributeError, OSError, RuntimeError):  # as Dask's client is closing, or closed
        raise ConnectionError(
            "The connection to the Dask scheduler was lost. The runs that had finished are in the "
            "store, if there is one; start again to do the rest."
        ) from None


def _on_dask(tasks: Tasks, keep: Callable[[list[Row]], None], client: Any) -> None:
    """Send each payload to the workers once, and again if all its copies die with them."""
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    pending = dict(tasks)
    failures = 0  # in a row, with no run finished between them
    while pending:
        _wait_for_a_worker(client)
        payloads = list(dict.fromkeys(payload for _, payload in pending.values()))
        n_pending = len(pending)
        try:
            with parallel_config(backend="dask", client=client, scatter=payloads):
                for rows in _results(pending, -1):
                    keep(rows)
                    del pending[rows[0]["key"]]
        except (CancelledError, CommClosedError, KilledWorker, ConnectionError) as error:
            made_progress = len(pending) < n_pending
            failures = 1 if made_progress else failures + 1
            if failures == _ATTEMPTS:
                raise RuntimeError(f"The cluster keeps losing its workers: {error}") from None


def stop_workers() -> None:
    """End the idle worker processes, which joblib otherwise keeps for the next study."""
    get_reusable_executor(reuse=True).shutdown()
