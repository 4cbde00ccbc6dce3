"""Gathers the records of all streams into batches for the log, in bounded memory."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import grpc

from fleetsift_common.log import Log
from fleetsift_common.rpc import Refused, refusal

_HELD_BYTES = 32 << 20
_WRITERS = 2
_REST_S = 1.0
"""After the log fails, records are refused at once for this long."""


class Appender:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._threads = ThreadPoolExecutor(_WRITERS)  # its own, so that slow video cannot take them all
        self._waiting: list[tuple[bytes, asyncio.Future[None]]] = []
        self._writers: set[asyncio.Task[None]] = set()
        self._held_bytes = 0
        self._room = asyncio.Event()
        self._rest_until = 0.0

    async def room(self) -> None:
        """Wait until another record may be read. Meanwhile gRPC's flow control holds the robot back."""
        while self._held_bytes >= _HELD_BYTES:
            self._room.clear()
            await self._room.wait()

    def append(self, record: bytes) -> asyncio.Future[None]:
        """The future is done when the record is durable, or fails with Refused."""
        if time.monotonic() < self._rest_until:
            raise Refused(grpc.StatusCode.UNAVAILABLE, "the gateway's log is unavailable; retry later")
        durable = asyncio.get_running_loop().create_future()
        self._waiting.append((record, durable))
        self._held_bytes += len(record)
        if len(self._writers) < _WRITERS:
            self._writers.add(asyncio.create_task(self._write()))
        return durable

    async def _write(self) -> None:
        while batch := self._take():
            failure = None
            try:
                records = [record for record, _ in batch]
                await asyncio.get_running_loop().run_in_executor(self._threads, self._log.append, records)
            except Exception as error:
                failure = refusal(error)
                self._rest_until = time.monotonic() + _REST_S
                batch += self._take()
            self._settle(batch, failure)
        self._writers.discard(asyncio.current_task())

    def _take(self) -> list[tuple[bytes, asyncio.Future[None]]]:
        batch, self._waiting = self._waiting, []
        return batch

    def _settle(self, batch: list[tuple[bytes, asyncio.Future[None]]], failure: Refused | None) -> None:
        for record, durable in batch:
            self._held_bytes -= len(record)
            if durable.done():  # its stream was cancelled
                continue
            if failure:
                durable.set_exception(Refused(failure.code, str(failure)))
            else:
                durable.set_result(None)
        self._room.set()
