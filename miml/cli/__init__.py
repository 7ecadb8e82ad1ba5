"""The ``miml`` command."""

import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from miml.cli.arguments import flag, parser
from miml.io.errors import spelling_options

_FAILED = 1
# The statuses that shells give to Ctrl-C, and to a pipe whose reader has left.
_INTERRUPTED = 130
_NOT_READ = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    command_line = parser()
    options = command_line.parse_args(arguments)
    reproducing = options.command == "reproduce"
    if reproducing and options.fresh and options.profile == "stored":
        command_line.error("--fresh cannot be used with --profile stored, which computes nothing")
    if reproducing and options.n_jobs == 0:
        command_line.error("--n-jobs cannot be 0")
    try:
        with warnings.catch_warnings(), spelling_options(flag):
            warnings.showwarning = _show_warning
            options.run(options)
    except BrokenPipeError:
        with Path(os.devnull).open("wb") as nowhere:  # or Python complains as it ends
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        return _NOT_READ
    except (MemoryError, OSError, RuntimeError, ValueError) as error:
        _tell("error", str(error) if reproducing else _one_line(error))
        return _FAILED
    except KeyboardInterrupt:
        hint = " A paper run resumes if repeated without --fresh." if reproducing else ""
        print(f"miml: interrupted.{hint}", file=sys.stderr)
        return _INTERRUPTED
    return 0


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _tell("warning", _one_line(message))


def _one_line(message: Exception | str) -> str:
    return " ".join(str(message).splitlines())


def _tell(kind: str, message: str) -> None:
    print(f"miml: {kind}: {message}", file=sys.stderr)
