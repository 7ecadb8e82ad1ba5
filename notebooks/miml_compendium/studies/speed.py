"""Measuring time and memory, and the findings on the package's own speed."""

from collections.abc import Callable
from statistics import median
from threading import Event, Thread
from time import perf_counter
from typing import Any

import pandas as pd
import psutil
from joblib.externals.loky import ProcessPoolExecutor

from miml_compendium.verdicts import claims


def timed(work: Callable[[], Any], repeats: int = 5, patience: float = 3.0) -> tuple[Any, float]:
    """Return the result of ``work``, and its median seconds over up to ``repeats`` calls.

    A first call compiles and warms caches, and is not counted. Repeating stops after ``patience``
    seconds; a first call that outlasts them is the one measurement.
    """
    seconds: list[float] = []
    while len(seconds) <= repeats and sum(seconds) < patience:
        start = perf_counter()
        result = work()
        seconds.append(perf_counter() - start)
    return result, median(seconds[1:] or seconds)


def in_new_process(work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Do as :func:`with_peak`, in a Python process that has done nothing else."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(with_peak, work).result()


def with_peak(work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Add to the result of ``work`` its peak resident memory, ``peak_gb``, sampled every 10 ms."""
    process = psutil.Process()
    done = Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.01):
            sizes.append(process.memory_info().rss)

    Thread(target=watch, daemon=True).start()
    try:
        return work() | {"peak_gb": max(sizes) / 1e9}
    finally:
        done.set()


def faster_than_peers(key: str, races: pd.DataFrame) -> claims.Finding:
    """Check that no peer won any race.

    ``races`` has the columns ``work`` and ``ratio``, which is the peer's time over ours.
    """
    speed_ups = []
    for work, ratio in races.groupby("work", sort=False).ratio.min().items():
        digits = 0 if ratio > 10 else 1
        speed_ups.append(f"{work} {ratio:.{digits}f}×")
    evidence = f"The least speed-up in each: {'; '.join(speed_ups)}."
    verdict = claims.FAILS if races.ratio.min() < 1 else claims.HOLDS
    return claims.finding(key, evidence, verdict)


def tenfold_growth(runs: pd.DataFrame) -> pd.DataFrame:
    """Tabulate, by ``method`` and size ``n``, the factor in time that ten times the data costs.

    A size has a column only if ten times that size was run too.
    """
    seconds = runs.pivot(index="method", columns="n", values="seconds")
    return pd.DataFrame({n: seconds[10 * n] / seconds[n] for n in seconds if 10 * n in seconds})


def within_budget(
    key: str, runs: pd.DataFrame, growth: pd.DataFrame, *, seconds: float, peak_gb: float
) -> claims.Finding:
    """Check that none of ``runs`` exceeds ``seconds`` or ``peak_gb``.

    ``growth``, from :func:`tenfold_growth`, is only quoted in the evidence.
    """
    longest = runs.seconds.max()
    largest = runs.peak_gb.max()
    evidence = (
        f"At most {longest:.0f} s and {largest:.2f} GB. The last tenfold growth costs at most "
        f"{growth.iloc[:, -1].max():.1f} times the time; any, at most {growth.max().max():.0f} "
        "times."
    )
    verdict = claims.FAILS if longest > seconds or largest > peak_gb else claims.HOLDS
    return claims.finding(key, evidence, verdict)


def linear_in_instances(key: str, runs: pd.DataFrame) -> claims.Finding:
    """Check that ten times the instances never costs over 13 times the time."""
    growth = tenfold_growth(runs).stack()
    evidence = f"It costs from {growth.min():.1f} to {growth.max():.1f} times the time."
    return claims.finding(key, evidence, claims.HOLDS if growth.max() <= 13 else claims.FAILS)


def slides_in_budget(key: str, run: pd.Series) -> claims.Finding:
    """Check that ``run`` reached an AUC of 0.98 in 60 s, with 1 GB beyond the data."""
    evidence = f"AUC {run.auc:.3f} in {run.seconds:.0f} s, with {run.beyond_gb:.2f} GB."
    is_met = run.auc >= 0.98 and run.seconds <= 60 and run.beyond_gb <= 1
    return claims.finding(key, evidence, claims.HOLDS if is_met else claims.FAILS)


def beats_attention(key: str, runs: pd.DataFrame) -> claims.Finding:
    """Check that the first of ``runs`` beats the peer's chosen setting in time and in AUC.

    The others are the peer's settings, of which that with the least held-out ``loss`` is chosen.
    """
    ours, theirs = runs.iloc[0], runs.iloc[1:]
    chosen = theirs.loc[theirs.loss.idxmin()]
    evidence = (
        f"AUC {ours.auc:.3f} in {ours.seconds:.1f} s, against {chosen.auc:.3f}. With tuning on "
        f"both sides it is {theirs.seconds.sum() / ours.seconds:.0f} times as fast, and "
        f"{chosen.seconds / ours.seconds:.1f} times as fast as the chosen setting alone."
    )
    wins = ours.auc > chosen.auc and ours.seconds < chosen.seconds
    return claims.finding(key, evidence, claims.HOLDS if wins else claims.FAILS)


def on_large_rows(key: str, runs: pd.DataFrame) -> claims.Finding:
    """Check that the ``runs``, by benchmark, reach their precision in their time and 3 GB."""
    goals = pd.DataFrame({"precision": [0.61, 0.405], "seconds": [60, 90]}, ["bibtex", "delicious"])
    runs = runs.loc[goals.index]
    is_met = (runs.precision >= goals.precision) & (runs.seconds <= goals.seconds)
    evidence = " ".join(
        f"On {name}, {run.precision:.3f} in {run.seconds:.0f} s and {run.peak_gb:.1f} GB."
        for name, run in runs.iterrows()
    )
    verdict = claims.HOLDS if is_met.all() and runs.peak_gb.max() <= 3 else claims.FAILS
    return claims.finding(key, evidence, verdict)
