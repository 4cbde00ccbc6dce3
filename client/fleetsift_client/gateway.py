"""A connection to a gateway: one attempt at each call, with errors that say whether to try again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import grpc

from fleetsift_api.v1 import curator_pb2, curator_pb2_grpc, episode_pb2, ingest_pb2, ingest_pb2_grpc
from fleetsift_client.channel import NO_PROXY, ReloadingChannel, bypasses_proxy, is_loopback
from fleetsift_client.chunking import Pace, episode_requests, media_requests
from fleetsift_client.episode import Video
from fleetsift_client.errors import FleetsiftError
from fleetsift_client.limits import LOOKUP_EPISODES

CALL_TIMEOUT_S = 30.0
STREAM_TIMEOUT_S = 3600.0
REMOTE_HEADER = "fleetsift-remote"
"""Sent to every address but loopback. A gateway on loopback that receives it knows that the call was forwarded."""

_CODES = {code.value[0]: code for code in grpc.StatusCode}
_PLAIN_WORDS = {
    "Connection refused": "no gateway answers: connection refused",
    "Trying to connect an http1.x server": "this is an HTTP port, such as the console's; give the gateway's gRPC port",
}
"""What to say in place of gRPC's long message for a failed connection, by a phrase in it."""
_OPTIONS = (
    # Pings find a link that died silently, long before TCP would.
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_timeout_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 5_000),
    ("grpc.max_receive_message_length", 64 << 20),
    ("grpc.use_local_subchannel_pool", 1),
)


class GatewayError(FleetsiftError):
    """A call failed, or an episode was refused. proto/fleetsift_api/v1/ingest.proto explains the codes."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code

    @property
    def final(self) -> bool:
        """Whether the fault is in what was sent, so that sending it again cannot help."""
        return self.code is grpc.StatusCode.INVALID_ARGUMENT

    @property
    def needs_credential(self) -> bool:
        return self.code in (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED)


@dataclass(frozen=True)
class Remote:
    """Where a gateway is, and how to prove who we are. TLS is used everywhere but on loopback, and there with `ca`."""

    address: str
    token: str = field(default="", repr=False)
    ca: Path | None = None
    """The authority that signed the gateway's certificate. None: the public authorities."""
    cert: Path | None = None
    key: Path | None = None
    plaintext: bool = False
    """Use no TLS off loopback either, as inside a service mesh."""


@dataclass(frozen=True)
class Outcome:
    """What became of one episode: acknowledged with a digest, or refused."""

    episode_id: str
    digest: str
    error: GatewayError | None


class Gateway:
    """Safe to share between threads."""

    def __init__(self, remote: Remote) -> None:
        self.address = remote.address
        token = remote.token.strip()
        if not (token.isascii() and token.isprintable()):
            raise FleetsiftError("the token holds characters that no token has")
        self._metadata = [("authorization", f"Bearer {token}")] if token else []
        if not is_loopback(remote.address.rpartition(":")[0]):
            self._metadata.append((REMOTE_HEADER, "1"))
        self._channel = _open_channel(remote)
        self._ingest = ingest_pb2_grpc.IngestServiceStub(self._channel)
        self.curator = curator_pb2_grpc.CuratorServiceStub(self._channel)

    def __enter__(self) -> Gateway:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection, and cancel the calls in progress."""
        self._channel.close()

    def call(self, method: Callable[..., Any], request: object, timeout_s: float = CALL_TIMEOUT_S) -> Any:
        """Make a call with one response, such as `gateway.call(gateway.curator.Status, StatusRequest())`."""
        with self._translating():
            return method(request, metadata=self._metadata, timeout=timeout_s)

    def stream(self, method: Callable[..., Any], request: object) -> Iterator[Any]:
        """Make a call with a stream of responses."""
        with self._translating():
            call = method(request, metadata=self._metadata, timeout=STREAM_TIMEOUT_S)
            try:
                yield from call
            finally:
                call.cancel()

    def upload(self, episodes: Iterable[bytes], pace: Pace | None = None) -> Iterator[Outcome]:
        """Stream encoded episodes, whose videos are already uploaded, and yield the outcome of each in order.

        `episodes` is read on another thread. If this raises, those with no outcome must be sent again.
        """
        requests = _Requests(episode_requests(episodes, pace))
        with requests.raising():
            for response in self.stream(self._ingest.Upload, requests):
                for outcome in response.outcomes:
                    refusal = outcome.refusal
                    error = GatewayError(_CODES[refusal.code], refusal.message) if refusal.code else None
                    yield Outcome(outcome.episode_id, outcome.digest, error)

    def upload_media(self, video: Video, pace: Pace | None = None) -> None:
        """Send the file at `video.path`, from where an earlier attempt broke off."""
        if video.path is None:
            raise FleetsiftError(f"the video {video.sha256} has no file to send")
        media = episode_pb2.Media(sha256=video.sha256, size=video.size)
        state = self.call(self._ingest.StatMedia, ingest_pb2.StatMediaRequest(media=media))
        if state.complete:
            return
        if (size := video.path.stat().st_size) != video.size:
            raise GatewayError(grpc.StatusCode.INVALID_ARGUMENT, f"{video.path} has {size} bytes now, not {video.size}")
        requests = _Requests(media_requests(video.path, media, state.offset, pace))
        with requests.raising():
            self.call(self._ingest.UploadMedia, requests, STREAM_TIMEOUT_S)

    def lookup(self, receipts: Sequence[tuple[str, str]], standing: bool = False) -> list[curator_pb2.Feedback]:
        """What became of episodes, each given as (id, digest of its acknowledgement). `standing` adds the verdicts."""
        asked = [curator_pb2.Receipt(episode_id=episode_id, digest=digest) for episode_id, digest in receipts]
        answers = []
        for start in range(0, len(asked), LOOKUP_EPISODES):
            request = curator_pb2.LookupRequest(receipts=asked[start : start + LOOKUP_EPISODES], standing=standing)
            answers += self.call(self.curator.Lookup, request).feedback
        return answers

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            details = error.details() or ""
            if details.startswith("failed to connect"):
                details = next((words for phrase, words in _PLAIN_WORDS.items() if phrase in details), details)
            raise GatewayError(error.code(), f"{self.address}: {details}") from None


class _Requests:
    """A request stream. gRPC would log an error from it and report UNKNOWN; this hands it to the caller instead."""

    def __init__(self, requests: Iterator[Any]) -> None:
        self._requests = requests
        self._error: Exception | None = None

    def __iter__(self) -> _Requests:
        return self

    def __next__(self) -> Any:
        try:
            return next(self._requests)
        except StopIteration:
            raise
        except Exception as error:
            self._error = error
            raise StopIteration from None

    @contextmanager
    def raising(self) -> Iterator[None]:
        try:
            yield
        finally:
            if self._error:
                raise self._error


def _open_channel(remote: Remote) -> Any:
    host, _, port = remote.address.rpartition(":")
    if not host or not port.isdecimal() or "/" in host:
        raise FleetsiftError(f"{remote.address!r} is not a gateway address: expected HOST:PORT")
    if (remote.cert is None) != (remote.key is None):
        raise FleetsiftError("a client certificate and its key go together: give both")
    options = (*_OPTIONS, NO_PROXY) if bypasses_proxy(host) else _OPTIONS
    if remote.plaintext or (is_loopback(host) and not remote.ca and not remote.cert):
        return grpc.insecure_channel(remote.address, options)
    return ReloadingChannel(
        (remote.ca, remote.key, remote.cert),
        lambda *pems: grpc.secure_channel(remote.address, grpc.ssl_channel_credentials(*pems), options),
    )
