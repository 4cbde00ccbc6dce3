"""Reading releases from a bucket, with no gateway and no catalog.

A release exists once its release.json does; that is written last. It names the SHA-256 of manifest.parquet, which
has a row per episode: its labels and scores, `data_file` (data/<sha256>.parquet, beside releases/) and `media` (a list
of the SHA-256 of its videos). `data_files` reads a data file.
"""

import hashlib
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fleetsift.errors import Missing
from fleetsift.model.cohort import CURATED, Cohort
from fleetsift.store import Store
from fleetsift.util.streams import map_ahead
from fleetsift_client.errors import FleetsiftError

FORMAT = 1
THREADS = 8
"""For small requests to the bucket, of which there are several for each cohort."""
_CURATED_KEY = re.compile(
    rf"{CURATED}(?P<task>[^/]+)/(?P<robot>[^/]+)/(?:releases/(?P<number>[0-9]+)/)?(?P<name>.+)", re.DOTALL
)


class Damaged(FleetsiftError):
    """An object in the bucket is not as it was written."""


@dataclass(frozen=True, slots=True)
class ReleaseInfo:
    """The content of release.json."""

    task: str
    robot: str
    number: int
    created_at: str
    """ISO 8601, UTC."""
    policy: dict[str, Any]
    score_version: str
    fleetsift_version: str
    counts: dict[str, int]
    """accepted, rejected and invalid; added and removed since the release before."""
    reasons: dict[str, int]
    manifest_sha256: str = ""

    @property
    def cohort(self) -> Cohort:
        return Cohort(self.task, self.robot)

    def encode(self) -> bytes:
        return encode_document(asdict(self))

    @classmethod
    def decode(cls, data: bytes, name: str = "release.json") -> "ReleaseInfo":
        document = decode_document(data, name)
        try:
            return cls(**{each.name: document[each.name] for each in fields(cls)})
        except KeyError as error:
            raise Damaged(f"{name} is damaged: it has no {error}") from None


def encode_document(content: dict[str, Any]) -> bytes:
    """A JSON object in the bucket, with the version of its format."""
    return json.dumps({"format": FORMAT, **content}, indent=2, ensure_ascii=False).encode() + b"\n"


def decode_document(data: bytes, name: str) -> dict[str, Any]:
    try:
        document: dict[str, Any] = json.loads(data)
        version = document["format"]
    except (ValueError, KeyError, TypeError):
        raise Damaged(f"{name} is damaged: it is not a JSON object with a format") from None
    check_format(version, name)
    return document


def check_format(version: object, name: str) -> None:
    if version != FORMAT:
        raise FleetsiftError(f"{name} has format {version}, and this fleetsift reads {FORMAT}: upgrade it")


def read_document(store: Store, key: str) -> dict[str, Any] | None:
    try:
        return decode_document(store.get(key), key)
    except Missing:
        return None


def is_document(key: str) -> bool:
    """False for a stray file, such as the .DS_Store and ._name.json that macOS leaves."""
    name = key.rpartition("/")[2]
    return name.endswith(".json") and not name.startswith(".")


def folders(store: Store) -> list[Cohort]:
    """Every cohort that has anything under curated/, by the names of its folders."""
    tasks = store.folders(CURATED)
    robots = map_ahead(store.folders, (f"{CURATED}{task}/" for task in tasks), THREADS)
    return [Cohort(task, robot, escaped=True) for task, own in zip(tasks, robots, strict=True) for robot in own]


@dataclass
class CohortFolder:
    """What a cohort's folder under curated/ holds."""

    releases: set[int] = field(default_factory=set)
    withdrawn: set[int] = field(default_factory=set)
    files: set[str] = field(default_factory=set)
    """The other objects, relative to the folder."""


def list_folders(store: Store, prefix: str, with_media: bool = False) -> defaultdict[str, CohortFolder]:
    """By cohort's prefix, from one listing of everything under `prefix`."""
    found = defaultdict[str, CohortFolder](CohortFolder)
    for match in filter(None, (_CURATED_KEY.fullmatch(entry.key) for entry in store.walk(prefix))):
        folder, number, name = found[f"{CURATED}{match['task']}/{match['robot']}/"], match["number"], match["name"]
        if number and name in ("release.json", "withdrawn.json"):
            (folder.releases if name == "release.json" else folder.withdrawn).add(int(number))
        elif not number and (with_media or not name.startswith("media/")):
            folder.files.add(name)
    return found


def cohorts(store: Store) -> list[Cohort]:
    """The cohorts that have a release, under their real names. One cohort's damage does not hide the others."""
    return sorted(filter(None, map_ahead(lambda folder: _named(store, folder), folders(store), THREADS)))


def _named(store: Store, folder: Cohort) -> Cohort | None:
    for number in release_numbers(store, folder):
        with suppress(Missing, Damaged):
            return read_release(store, folder, number).cohort
    return None


def release_numbers(store: Store, cohort: Cohort) -> list[int]:
    """Highest first. The highest may still be being written."""
    return sorted((int(name) for name in store.folders(f"{cohort.prefix}releases/") if name.isdecimal()), reverse=True)


def releases(store: Store, cohort: Cohort) -> Iterator[ReleaseInfo]:
    """The complete releases, newest first."""
    for number in release_numbers(store, cohort):
        with suppress(Missing):  # still being written
            yield read_release(store, cohort, number)


def successors(store: Store, cohort: Cohort) -> list[Cohort] | None:
    """The cohorts that a retired cohort's episodes are now in, or None if it is live."""
    document = read_document(store, cohort.retirement)
    return None if document is None else [Cohort(each["task"], each["robot"]) for each in document["successors"]]


def read_release(store: Store, cohort: Cohort, number: int) -> ReleaseInfo:
    """Raises Missing if there is no such complete release."""
    return ReleaseInfo.decode(store.get(cohort.release(number)), cohort.release(number))


def tagged(store: Store, cohort: Cohort, tag: str) -> int | None:
    """The number of the release that a tag names. The document is {"name", "release"}."""
    document = read_document(store, cohort.tag(tag))
    return int(document["release"]) if document else None


def withdrawal(store: Store, cohort: Cohort, number: int) -> dict[str, Any] | None:
    """{"reason", "at"} if the release was withdrawn. Its release.json stays; its manifest and data may be gone."""
    return read_document(store, cohort.withdrawal(number))


def read_manifest(store: Store, info: ReleaseInfo, columns: list[str] | None = None) -> pa.Table:
    key = info.cohort.manifest(info.number)
    return decode_parquet(verified(store.get(key), info.manifest_sha256, key), columns)


def verified(data: bytes, sha256: str, name: str) -> bytes:
    if hashlib.sha256(data).hexdigest() != sha256:
        raise Damaged(f"{name} is damaged: it does not match its checksum")
    return data


def encode_parquet(table: pa.Table, **options: Any) -> bytes:
    return encode_row_groups(iter([table]), **options)


def encode_row_groups(tables: Iterator[pa.Table], **options: Any) -> bytes:
    """One Parquet file from one or more tables with the same columns. Only one at a time need be in memory."""
    sink, first = io.BytesIO(), next(tables)
    with pq.ParquetWriter(sink, first.schema.with_metadata({"fleetsift_format": str(FORMAT)}), **options) as writer:
        writer.write_table(first)
        del first
        for table in tables:
            writer.write_table(table)
    return sink.getvalue()


def decode_parquet(data: bytes, columns: list[str] | None = None) -> pa.Table:
    file = pq.ParquetFile(pa.BufferReader(data))
    check_format(int((file.schema_arrow.metadata or {}).get(b"fleetsift_format", 0)), "a Parquet file of the release")
    return file.read(columns, use_threads=False)
