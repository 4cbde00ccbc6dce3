"""Cuts episodes and videos into requests: large ones for speed, small ones where the link is slow or breaks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from fleetsift_api.v1 import episode_pb2, ingest_pb2
from fleetsift_client import limits

_CHUNK_BYTES = 1 << 20

Pace = Callable[[int], None]
"""Called with the size of each chunk before it is sent. It may sleep, to limit bandwidth."""


def episode_requests(episodes: Iterable[bytes], pace: Pace | None) -> Iterator[ingest_pb2.UploadRequest]:
    """The requests that upload these episodes.

    Only a list's episodes share requests. Any other source may be slow to yield the next, and the others must not wait.
    """
    chunks = (chunk for episode in episodes for chunk in _episode_chunks(episode, pace))
    bundles = _bundles(chunks) if isinstance(episodes, list) and not pace else ([chunk] for chunk in chunks)
    return (ingest_pb2.UploadRequest(chunks=bundle) for bundle in bundles)


def media_requests(
    path: Path, media: episode_pb2.Media, offset: int, pace: Pace | None
) -> Iterator[ingest_pb2.UploadMediaRequest]:
    with path.open("rb") as file:
        yield ingest_pb2.UploadMediaRequest(media=media, offset=offset)
        file.seek(offset)
        while chunk := file.read(_chunk_size(pace, file.tell() - offset)):
            if pace:
                pace(len(chunk))
            yield ingest_pb2.UploadMediaRequest(chunk=chunk)


def _episode_chunks(episode: bytes, pace: Pace | None) -> Iterator[ingest_pb2.Chunk]:
    size = _chunk_size(pace)
    for start in range(0, len(episode) or 1, size):
        chunk = episode[start : start + size]
        if pace:
            pace(len(chunk))
        yield ingest_pb2.Chunk(data=chunk, last=start + size >= len(episode))


def _bundles(chunks: Iterable[ingest_pb2.Chunk]) -> Iterator[list[ingest_pb2.Chunk]]:
    """Chunks grouped into requests, which saves time. The first groups are small, so a poor link gets some through."""
    bundle: list[ingest_pb2.Chunk] = []
    size = sent = 0
    for chunk in chunks:
        length = chunk.ByteSize()
        if bundle and (size + length > min(sent, _CHUNK_BYTES) or len(bundle) == limits.REQUEST_CHUNKS):
            yield bundle
            bundle, size, sent = [], 0, sent + size
        bundle.append(chunk)
        size += length
    if bundle:
        yield bundle


def _chunk_size(pace: Pace | None, sent: int = _CHUNK_BYTES) -> int:
    """The size of the next chunk.

    It is small under a bandwidth limit, so that the link sees no bursts. The first ones are small too, so that some get
    through a poor link.
    """
    return _CHUNK_BYTES // 16 if pace or sent < _CHUNK_BYTES else _CHUNK_BYTES
