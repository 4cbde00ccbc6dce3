"""Tells which records a tombstone covers: its operator's, unless they were demonstrated after the erasure."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from fleetsift_api.v1 import episode_pb2 as pb
from fleetsift_common import records
from fleetsift_common.backends import Backends
from fleetsift_common.packs import Place


def hash_name(operator: str) -> str:
    return hashlib.sha256(operator.encode()).hexdigest()


@dataclass
class Sifted:
    kept: list[tuple[Place, bytes]] = field(default_factory=list)
    erased: list[Place] = field(default_factory=list)
    uploaders: dict[str, str] = field(default_factory=dict)
    """Of the erased, by episode id."""
    media: set[str] = field(default_factory=set)
    """The raw media files that the erased name."""


def sift(backends: Backends, tombstones: Mapping[str, datetime], raw: Iterable[tuple[Place, bytes]]) -> Sifted:
    if not tombstones:
        return Sifted(list(raw))
    sifted = Sifted()
    for place, data in raw:
        record, episode = records.glimpse(data, backends.store)
        if (at := tombstones.get(hash_name(episode.operator))) and _is_covered(backends, episode, at):
            sifted.erased.append(place)
            sifted.uploaders[_storable(episode.id)] = _storable(record.uploader)
            sifted.media |= records.media_keys(record, episode)
        else:
            sifted.kept.append((place, data))
    return sifted


def _is_covered(backends: Backends, episode: pb.Episode, at: datetime) -> bool:
    """No start time reads as 0. The ids settle it for a robot whose clock runs ahead."""
    return episode.started_at_us <= at.timestamp() * 1e6 or bool(backends.erasures.uploaders([_storable(episode.id)]))


def _storable(text: str) -> str:
    return text[:256].replace("\0", "")
