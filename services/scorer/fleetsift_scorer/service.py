"""ScorerService: see proto/fleetsift_api/v1/scorer.proto."""

import asyncio
import hmac
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import grpc

from fleetsift_api.v1 import scorer_pb2 as pb
from fleetsift_api.v1.scorer_pb2_grpc import add_ScorerServiceServicer_to_server
from fleetsift_client import codec
from fleetsift_client.errors import FleetsiftError, MalformedEpisode
from fleetsift_common import metrics
from fleetsift_common.rpc import LARGEST_BATCH_BYTES, Context, Refused, answering, bearer, needs_credentials
from fleetsift_common.runtime import Service
from fleetsift_common.score_messages import write_score, write_trace
from fleetsift_common.scores import EPISODE_FAULTS, Scorer
from fleetsift_common.settings import Settings
from fleetsift_common.telemetry import report

T = TypeVar("T")


def scorer_service(scorer: Scorer, settings: Settings) -> Service:
    secret = settings.scorer_token.get_secret_value()
    if needs_credentials(settings) and not secret:
        raise FleetsiftError("set FLEETSIFT_SCORER_TOKEN: the scorer needs a credential anywhere but on loopback")
    return Service(
        register=lambda server: add_ScorerServiceServicer_to_server(_Scoring(scorer, secret), server),
        options={
            "grpc.max_receive_message_length": LARGEST_BATCH_BYTES,
            # Curators look the name up again when a connection ends, and so find new replicas.
            "grpc.max_connection_age_ms": 30_000,
        },
    )


class _Scoring:
    def __init__(self, scorer: Scorer, secret: str) -> None:
        self._scorer, self._secret = scorer, secret
        self._threads = ThreadPoolExecutor(min(4, os.cpu_count() or 1))

    async def Score(self, request: pb.ScoreRequest, context: Context) -> pb.ScoreResponse:
        def score() -> pb.ScoreResponse:
            scores = self._scorer.score([codec.from_message(message) for message in request.episodes])
            metrics.SCORED.inc(len(scores))
            return pb.ScoreResponse(scores=map(write_score, scores))

        return await self._answer(score, context)

    async def Trace(self, request: pb.TraceRequest, context: Context) -> pb.TraceResponse:
        return await self._answer(lambda: write_trace(self._scorer.trace(codec.from_message(request.episode))), context)

    async def _answer(self, work: Callable[[], T], context: Context) -> T:
        async with answering(context):
            if self._secret and not hmac.compare_digest(bearer(context).encode(), self._secret.encode()):
                metrics.DENIED.inc()
                raise Refused(grpc.StatusCode.UNAUTHENTICATED, "FLEETSIFT_SCORER_TOKEN is missing or wrong")
            try:
                return await asyncio.get_running_loop().run_in_executor(self._threads, work)
            except MalformedEpisode:
                raise
            except EPISODE_FAULTS as error:
                # Scoring is a pure function, so it would fail again. A status of its own stops the retries.
                report(error)
                raise Refused(grpc.StatusCode.FAILED_PRECONDITION, repr(error)) from error
