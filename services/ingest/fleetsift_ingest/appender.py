"""Gathers the records of all streams into batches for the log, in bounded memory."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from fleetsift_common.log import Log
from fleetsift_common.rpc import Refused, refusal

_HELD_BYTES = 16 << 20
_WRITERS = 2
_PROBE_S = 0.5

Written = asyncio.Future[Refused | None]
"""Done with None once the record is durable, or with why it may not be."""


class Appender:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._threads = ThreadPoolExecutor(_WRITERS)  # its own, so that slow video cannot take them all
        self._waiting: list[tuple[bytes, Written]] = []
        self._writers: set[asyncio.Task[None]] = set()
        self._held_bytes = 0
        self._room = asyncio.Event()
        self._outage: Refused | None = None

    async def room(self) -> None:
        """Wait until another record may be read, while gRPC's flow control holds the robot back.

        From a failed write until the log answers again, it raises Refused at once.
        """
        while self._held_bytes >= _HELD_BYTES and not self._outage:
            self._room.clear()
            await self._room.wait()
        if self._outage:
            raise Refused(self._outage.code, str(self._outage))

    def append(self, record: bytes) -> Written:
        written: Written = asyncio.get_running_loop().create_future()
        if self._outage:
            written.set_result(self._outage)
            return written
        self._waiting.append((record, written))
        self._held_bytes += len(record)
        if len(self._writers) < _WRITERS:
            self._writers.add(asyncio.create_task(self._write()))
        return written

    async def _write(self) -> None:
        while self._waiting:
            if failure := await self._write_batch():
                self._outage = failure
                self._settle(self._take(), failure)
                await self._await_recovery()
        self._writers.discard(asyncio.current_task())

    async def _write_batch(self) -> Refused | None:
        batch, failure = self._take(), None
        try:
            records = [record for record, _ in batch]
            await asyncio.get_running_loop().run_in_executor(self._threads, self._log.append, records)
        except Exception as error:
            failure = refusal(error)
        self._settle(batch, failure)
        return failure

    async def _await_recovery(self) -> None:
        while self._outage:
            await asyncio.sleep(_PROBE_S)
            with suppress(Exception):
                await asyncio.get_running_loop().run_in_executor(self._threads, self._log.check)
                self._outage = None

    def _take(self) -> list[tuple[bytes, Written]]:
        batch, self._waiting = self._waiting, []
        return batch

    def _settle(self, batch: list[tuple[bytes, Written]], failure: Refused | None) -> None:
        for record, written in batch:
            self._held_bytes -= len(record)
            if not written.done():  # else its stream was cancelled
                written.set_result(failure)
        self._room.set()
