"""How large a file may be. A few bytes can ask for terabytes, so readers check first."""

MAX_BYTES = 8 * 10**9  # of a file, and of a workbook or model once unpacked
MAX_CELLS = 500_000_000  # of a dense array: 4 GB
MAX_COLUMNS = 2_000_000  # features, or labels
MAX_DEPTH = 50  # of XML elements, and of MATLAB cells and structs
DENSE_CELLS = 50_000_000  # a sparse matrix with more cells than this stays sparse


def check_size(what: str, size: float, limit: int) -> None:
    """Refuse ``size`` beyond ``limit``. ``what`` names the place and the quantity."""
    if size > limit:
        raise ValueError(f"{what} is {size:,}; the limit is {limit:,}.")
