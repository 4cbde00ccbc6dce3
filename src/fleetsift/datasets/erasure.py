"""Makes a cache follow its bucket: what was erased there, as `fleetsift forget` does, does not live on here."""

from pathlib import Path, PurePosixPath

from fleetsift_common import curated
from fleetsift_common.keys import Cohort
from fleetsift_common.store import Store

_MARK = "release-"


def mark(folder: Path, release: int) -> None:
    """Record in a cohort's cache that it holds files of this release."""
    if not (path := folder / f"{_MARK}{release}").exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.touch()


def remove_erased(folder: Path, store: Store, cohort: Cohort) -> int:
    """If a marked release no longer stands, remove the files that the bucket no longer has. Returns how many."""
    marks = {int(path.name.removeprefix(_MARK)): path for path in folder.glob(f"{_MARK}*")}
    fallen = [n for n in marks if curated.withdrawal(store, cohort, n) or not store.stat(cohort.release(n))]
    if not fallen:
        return 0
    # These two come before the listing, so that what is published and fetched meanwhile stays.
    newest = next(curated.releases(store, cohort)).number
    cached = [path for path in folder.iterdir() if not path.name.startswith(_MARK)]
    entries = (entry for kind in ("data", "media") for entry in store.walk(f"{cohort.prefix}{kind}/"))
    kept = {PurePosixPath(entry.key).stem for entry in entries}
    erased = [path for path in cached if path.stem not in kept]
    # An erasure may still be under way until a later release appears, so the mark stays that long.
    for path in (*erased, *(marks[number] for number in fallen if number < newest)):
        path.unlink(missing_ok=True)
    return len(erased)
