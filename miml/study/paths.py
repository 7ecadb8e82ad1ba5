"""Where the compendium's files are, whatever the working folder."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]

IS_CHECKOUT = not (_PACKAGE / "compendium").is_dir()  # a wheel carries its copy in there
ROOT = _PACKAGE.parent if IS_CHECKOUT else _PACKAGE / "compendium"
NOTEBOOKS = ROOT / "notebooks"
PUBLISHED = ROOT / "data" / "published"
RESULTS = ROOT / "data" / "results"
FIGURES = ROOT / "figures"
UNFINISHED = "unfinished"  # the folder inside a report's in which the next one is built


def require_checkout() -> None:
    """Refuse the paper profile in an installed package."""
    if not IS_CHECKOUT:
        raise ValueError("The paper profile rewrites the compendium; run it in a git clone.")


def reports() -> Path:
    """Return the default folder for reports."""
    return (ROOT if IS_CHECKOUT else Path.cwd()) / "reports"
