"""Saving and loading models. A file is a zip archive of skops' format with a header of ours."""

import io
import json
import os
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import skops.io
from sklearn.base import BaseEstimator

from miml.core.files import replacing
from miml.core.released import present_name
from miml.datasets.limits import MAX_BYTES, check_archive, check_size

FORMAT = 2

_HEADER = "miml.json"
_ZIP_SIGNATURE = b"PK"
_PICKLE_SIGNATURE = b"\x80"
# A file may name the estimators and records of these packages, and the classes below.
_PACKAGES = ("miml.learners.", "miml.geometry.")
_CLASSES = (
    "miml.metrics._Scorer",
    "miml.practice.model.Model",
    "miml.practice.overlap.Digests",
    "miml.practice.preparation.Preparation",
    "numpy.dtype",
    "scipy.sparse._csr.csr_array",
    "sklearn.model_selection._split.KFold",
)


def save_model(model: Any, path: str | os.PathLike[str], *, trusted: Iterable[str] = ()) -> None:
    """Write an estimator, a pipeline or a model of ``miml fit`` to one file, all or nothing.

    A model on bags contains some or all of its training bags.

    Parameters
    ----------
    model : estimator, pipeline or Model
        Whatever :func:`load_model` would refuse is refused here already.
    path : path
        The file to write. An existing one is replaced only once the new one is complete.
    trusted : iterable of str
        Classes of your own that the model may hold, each as ``"module.Class"``.

    Examples
    --------
    >>> import tempfile
    >>> from miml import MLkNN
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(MLkNN(1).fit([[0], [1]], [[1, 0], [0, 1]]), f"{folder}/a.miml")
    ...     load_model(f"{folder}/a.miml")
    MLkNN(n_neighbors=1)
    """
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise TypeError(f"The first argument must be a model; got {type(model).__name__}.")
    content = skops.io.dumps(model, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
    _refuse_foreign(skops.io.get_untrusted_types(data=content), trusted, "The model")
    versions = {name: version(name) for name in ("miml-compendium", "scikit-learn", "skops")}
    buffer = io.BytesIO(content)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(_HEADER, json.dumps({"format": FORMAT, "versions": versions}))
    with replacing(Path(path)) as draft:
        draft.write_bytes(buffer.getvalue())


def load_model(path: str | os.PathLike[str], *, trusted: Iterable[str] = ()) -> Any:
    """Read what :func:`save_model` or ``miml fit`` wrote. No code in the file is ever run.

    The file may name only this package's classes, and the estimators and containers that skops
    trusts. A damaged, foreign or newer file raises ValueError.

    Parameters
    ----------
    path : path
        The file to read.
    trusted : iterable of str
        Classes of your own to allow as well, each as ``"module.Class"``.
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"The model {path} is not there.")
    check_size(f"{path}: the size in bytes", path.stat().st_size, MAX_BYTES)
    content = path.read_bytes()
    found = _format(content, path)
    if found not in range(1, FORMAT + 1):
        raise ValueError(
            f"{path} has model format {found}; this miml reads up to {FORMAT}. Upgrade miml."
        )
    with _reporting_damage(path):
        names = skops.io.get_untrusted_types(data=content)
    _refuse_foreign(names, trusted, str(path))
    with _reporting_damage(path):
        return skops.io.loads(content, trusted=names)


def _format(content: bytes, path: Path) -> Any:
    """The format number in the file's header. Raises ValueError if it is no miml model."""
    if not content:
        raise ValueError(f"{path} is not a miml model: it is empty.")
    if content.startswith(_PICKLE_SIGNATURE):
        raise ValueError(f"{path} is not a miml model: it is a pickle, which could run code.")
    if not content.startswith(_ZIP_SIGNATURE):
        raise ValueError(f"{path} is not a miml model: it is no zip archive.")
    with _reporting_damage(path), zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_archive(archive, len(content))
        if _HEADER in archive.namelist():
            return json.loads(archive.read(_HEADER))["format"]
    raise ValueError(f"{path} is not a miml model: it has no {_HEADER}.")


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    """Report any failure inside the block as damage to the file."""
    try:
        yield
    except Exception as error:  # a damaged archive fails in many ways
        raise ValueError(f"{path} is cut short or damaged ({error}).") from None


def _refuse_foreign(names: list[str], trusted: Iterable[str], what: str) -> None:
    foreign = sorted(name for name in set(names) - set(trusted) if not _is_ours(name))
    if foreign:
        raise ValueError(
            f"{what} holds {', '.join(foreign)}, which miml does not load unasked. If you know "
            f"that code, pass trusted={foreign} to save_model and load_model."
        )


def _is_ours(name: str) -> bool:
    """Whether ``name``, perhaps from an earlier release, is a class that models are made of."""
    name = present_name(name)
    if name in _CLASSES:
        return True
    if not name.startswith(_PACKAGES):
        return False
    try:
        found = resolve_name(name)
    except (AttributeError, ImportError, ValueError):
        return False
    if not isinstance(found, type) or f"{found.__module__}.{found.__name__}" != name:
        return False  # a function, or something that is merely imported there
    return issubclass(found, BaseEstimator | tuple) or is_dataclass(found)
