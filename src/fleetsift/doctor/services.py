"""The other roles, called as this process would call them."""

import grpc
import numpy as np

from fleetsift.doctor.findings import Findings, ok
from fleetsift.serving import open_scorer
from fleetsift_api.v1 import curator_pb2, curator_pb2_grpc
from fleetsift_client.episode import POSITION, Episode, Series
from fleetsift_common.errors import Unavailable
from fleetsift_common.rpc import channel_tls
from fleetsift_common.settings import Settings


def check_scorer(settings: Settings) -> Findings:
    if settings.kafka and not settings.scorer:
        return  # Ingest has none.
    time = np.linspace(0, 3, 91)
    line = Series(np.outer(1 - np.cos(time), [0.1, 0.2, 0.0]), ("x", "y", "z"), "m")
    (score,) = open_scorer(settings).score([Episode("doctor", time, {POSITION: line})])
    yield ok(f"{settings.scorer or 'this process'} scored a made-up episode, with version {score.version}")


def check_curator(settings: Settings) -> Findings:
    if not (target := settings.curator):
        return
    tls = channel_tls(settings, target)
    with grpc.secure_channel(target, tls) if tls else grpc.insecure_channel(target) as channel:
        try:
            curator_pb2_grpc.CuratorServiceStub(channel).Lookup(curator_pb2.LookupRequest(), timeout=10)
        except grpc.RpcError as error:
            # We have no token, and only a curator that is up can say so.
            if error.code() is not grpc.StatusCode.UNAUTHENTICATED:
                raise Unavailable("curator", error.details()) from None
    yield ok(f"{target} answers")
