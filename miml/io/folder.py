"""A folder with a NumPy, HDF5 or table file for each bag. Nothing is ever unpickled."""

import re
import tempfile
import warnings
import zipfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from miml.io.dataset import Dataset
from miml.io.errors import (
    MAX_COLUMNS,
    MAX_FILES,
    check_archive,
    check_size,
    check_unpacked,
    option,
    reading,
)
from miml.io.sheet import fold, quoted_list
from miml.io.text import clean, plain_name
from miml.utils.types import Bags

ARRAYS = (".npy", ".npz", ".h5", ".hdf5")
TABLES = (".csv", ".tsv", ".parquet", ".pq")
_CONVERSIONS = {
    ".pt": "torch.load(path, weights_only=True).numpy()",
    ".pth": "torch.load(path, weights_only=True).numpy()",
    ".pkl": "pandas.read_pickle(path)",
    ".pickle": "pandas.read_pickle(path)",
}
_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx")
_BYTES_IN_MEMORY = 10**9  # of bags that cannot be mapped; further ones go to a temporary file


_FEATURES = ("features", "feats", "embeddings", "embedding", "x")
_MAPPED_BYTES = 2**20  # a larger array stays on the disk, and is read as it is needed


def refuse_pickle(path: Path) -> None:
    """Raise ValueError if only unpickling could read the file."""
    loading = _CONVERSIONS.get(path.suffix.lower())
    if loading:
        raise ValueError(
            f"{path} is a pickle, which could run code. If you trust such files, convert each with "
            f"numpy.save(path.with_suffix('.npy'), {loading})"
        )


def bag_files(folder: Path, others: Collection[Path]) -> dict[str, Path]:
    """List the files by id, in order, without ``others``. They are all arrays or all tables."""
    paths = list(islice(folder.iterdir(), MAX_FILES + 1))
    check_size(f"{folder}: the number of files", len(paths), MAX_FILES)
    paths.sort(key=_by_number)
    paths = [p for p in paths if p.name[0] not in ".~" and p.name.lower() not in _CLUTTER]
    left_out = {path.resolve() for path in others}
    paths = [path for path in paths if not left_out or path.resolve() not in left_out]
    arrays = [path for path in paths if path.suffix.lower() in ARRAYS]
    chosen = arrays or [path for path in paths if plain_name(path).suffix.lower() in TABLES]

    files: dict[str, Path] = {}
    for path in chosen:
        first = files.setdefault(clean(plain_name(path).stem), path)
        if first != path:
            raise ValueError(f"{first} and {path} are two files for one bag. Keep one.")
    unused = [path for path in paths if clean(plain_name(path).stem) not in files]
    for path in unused:
        refuse_pickle(path)
    names = [f"{path.name}/" if path.is_dir() else path.name for path in unused]
    if not files:
        found = f" It has {quoted_list(names)}." if names else ""
        raise ValueError(f"{folder} has no file that ends in {', '.join(ARRAYS + TABLES)}.{found}")
    if unused:
        warnings.warn(f"{folder}: {quoted_list(names)} is not read as a bag.", stacklevel=2)
    return files


def _by_number(path: Path) -> tuple[str, str]:
    """Return a key that puts 2 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name), path.name


def read_arrays(files: dict[str, Path], variable: str | None) -> Dataset:
    """Read unlabelled bags, which may be larger than memory; or rows, if each has one vector."""
    _allow_open_files(len(files))
    bags: Bags = []
    spilled = {}  # by a bag's position: where it starts in the file, its type and its shape
    n_bytes = 0
    with tempfile.TemporaryFile() as spill:
        for path in files.values():
            bag = read_bag(path, variable)
            if bags and bag.shape[1] != bags[0].shape[1]:
                first = next(iter(files.values()))
                raise ValueError(
                    f"{path} has {bag.shape[1]} features, but {first} has {bags[0].shape[1]}. "
                    "Each row must be an instance."
                )
            n_bytes += bag.nbytes if type(bag) is np.ndarray else 0
            if n_bytes > _BYTES_IN_MEMORY and type(bag) is np.ndarray:
                spilled[len(bags)] = spill.tell(), bag.dtype, bag.shape
                spill.write(np.ascontiguousarray(bag).data)
                bag = np.empty((0, bag.shape[1]))
            bags.append(bag)
        if spilled:
            spill.flush()
            mapped = np.memmap(spill, np.uint8, "r")
            for i, (start, dtype, shape) in spilled.items():
                end = start + dtype.itemsize * shape[0] * shape[1]
                bags[i] = mapped[start:end].view(dtype).reshape(shape)
    are_rows = all(isinstance(bag, np.ndarray) and len(bag) == 1 for bag in bags)
    X: Any = np.vstack(bags) if are_rows else bags
    return Dataset(X, np.empty((len(bags), 0)), ids=list(files))


def _allow_open_files(count: int) -> None:
    """Raise the limit on open files, often 1,024, as each memory-mapped file stays open."""
    import psutil

    with suppress(AttributeError, OSError, ValueError, psutil.Error):
        process = psutil.Process()
        allowed, most = process.rlimit(psutil.RLIMIT_NOFILE)
        if count + process.num_fds() > allowed / 2:
            process.rlimit(psutil.RLIMIT_NOFILE, (most, most))


def read_bag(path: Path, variable: str | None) -> Any:
    """Read a file's ``(instances, features)`` array. ``variable`` names it among several."""
    suffix = path.suffix.lower()
    bag: Any
    with reading(path, "a bag"):
        if suffix == ".npy":
            bag = np.lib.format.open_memmap(path, "r")
        else:
            bag = _from_npz(path, variable) if suffix == ".npz" else _from_hdf5(path, variable)
        if bag.dtype.kind not in "biuf":
            raise ValueError(f"it holds {bag.dtype}, not numbers.")
        if bag.ndim not in (1, 2) or 0 in bag.shape:
            raise ValueError(f"its shape is {bag.shape}, not (instances, features).")
        check_size("the number of features", bag.shape[-1], MAX_COLUMNS)
        if np.isinf(bag.data if sparse.issparse(bag) else bag).any():
            raise ValueError("it holds an infinite value.")
    if sparse.issparse(bag):
        return bag
    if bag.nbytes < _MAPPED_BYTES or not isinstance(bag, np.memmap):
        is_single = bag.dtype.kind == "f" and bag.dtype.itemsize <= 4
        bag = np.array(bag, np.float32 if is_single else np.float64)
    return bag.reshape(-1, bag.shape[-1])


def _from_npz(path: Path, variable: str | None) -> Any:
    with zipfile.ZipFile(path) as archive:
        check_archive(archive, path.stat().st_size)
    with np.load(path, allow_pickle=False) as arrays:
        if {"format", "shape", "data"} <= set(arrays):  # as SciPy saves a sparse matrix
            bag = sparse.load_npz(path)
            check_size("a side of the matrix", max(bag.shape), MAX_COLUMNS)
            if hasattr(bag, "check_format"):
                bag.check_format()
            return sparse.csr_array(bag)
        return arrays[_choose(dict.fromkeys(arrays, ""), variable)]


def _from_hdf5(path: Path, variable: str | None) -> Any:
    import h5py

    with h5py.File(path, "r") as file:
        # A link can lead to another file.
        here = [name for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)]
        shapes = {name: f" {file[name].shape}" for name in here if hasattr(file[name], "shape")}
        node = file[_choose(shapes, variable)]
        if node.external or node.is_virtual:
            raise ValueError("it refers to data in another file.")
        offset = node.id.get_offset()
        if offset is not None and node.dtype.kind in "biuf":  # stored in one piece, as it is
            return np.memmap(path, node.dtype, "r", offset, node.shape)
        check_unpacked(node.size * node.dtype.itemsize, path.stat().st_size)
        return np.asarray(node[()])


def _choose(shapes: Mapping[str, str], variable: str | None) -> str:
    """Return the name of the array of features: the one asked for, a usual one, or the only one."""
    wanted = [fold(variable)] if variable else _FEATURES
    found = [name for usual in wanted for name in shapes if fold(name) == usual]
    if not found and not variable and len(shapes) == 1:
        found = [name for name in shapes if name != "coords"]
    if not found:
        listed = ", ".join(name + shape for name, shape in shapes.items()) or "no array"
        raise ValueError(f"it has {listed}. Name the features in {option('data_variable')}.")
    return found[0]
