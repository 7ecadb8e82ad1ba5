"""Moving a finished report into its folder, without losing anything that the user has there."""

import json
import shutil
import warnings
from collections.abc import Iterable
from pathlib import Path

from miml.core.files import digest_of, refuse_overwriting, replacing, unused_path

_RECORD = ".miml-files.json"  # the digest of each file that a report has put there


def deliver(work: Path, out: Path, inputs: Iterable[Path]) -> None:
    """Move the files of ``work`` to ``out``. One that replaces another keeps its permissions.

    A file that no report wrote, or that was edited since, is first copied to ``out/replaced``.
    """
    names = [path.relative_to(work).as_posix() for path in work.rglob("[!.]*") if path.is_file()]
    in_the_way = [name for name in names if (out / name).is_file()]
    refuse_overwriting(inputs, (out / name for name in names))
    record = out / _RECORD
    written = json.loads(record.read_bytes()) if record.exists() else {}
    digests = {name: digest_of(work / name) for name in names}
    foreign = [
        name
        for name in in_the_way
        if digest_of(out / name) not in (written.get(name), digests[name])
    ]
    _keep(foreign, out)
    for name in names:
        target = out / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.is_file():
            shutil.copymode(target, work / name)
        shutil.move(work / name, target)
    with replacing(record) as draft:
        draft.write_text(json.dumps(written | digests, indent=0), encoding="utf-8")
    shutil.rmtree(work)


def _keep(names: list[str], out: Path) -> None:
    if not names:
        return
    folder = unused_path(out / "replaced")
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(out / name, folder / name)
    more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
    message = f"The report replaces {names[0]}{more}, which it is not known to have written."
    warnings.warn(f"{message} Copies are in {folder}.", stacklevel=2)
