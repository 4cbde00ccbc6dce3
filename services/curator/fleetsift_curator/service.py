"""The curator and video roles, and CuratorService: see proto/fleetsift_api/v1/curator.proto."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import pyarrow as pa

from fleetsift.model.scores import Scorer
from fleetsift_api.v1 import curator_pb2 as pb
from fleetsift_api.v1.curator_pb2_grpc import add_CuratorServiceServicer_to_server
from fleetsift_common.auth import Caller, Credentials, RateLimit
from fleetsift_common.backends import Backends
from fleetsift_common.catalog.backlog import Stage
from fleetsift_common.rpc import Context, answering, bearer
from fleetsift_common.runtime import Service, repeating
from fleetsift_curator import edit_calls
from fleetsift_curator.backlog import BacklogWorker, Survey, video_analysers, wait_for_backlog
from fleetsift_curator.console.app import console
from fleetsift_curator.console.sources import Sources
from fleetsift_curator.editing import Editor
from fleetsift_curator.feedback import look_up
from fleetsift_curator.policy_source import PolicySource
from fleetsift_curator.publisher import Publisher
from fleetsift_curator.review import author_of, check_robots_drop, decide
from fleetsift_curator.schedule import Schedule
from fleetsift_curator.scorers import PoisonIsolation
from fleetsift_curator.verdict_cache import VerdictCache
from fleetsift_curator.worker import Worker

T = TypeVar("T")

_SURVEY_S = 30.0
_TEND_S = 5.0
_KEEP_READY_S = 300.0
_BACKLOG_WAIT_S = 30.0
"""A release on request waits this long at most, so that it holds the episodes that were just pushed."""
_ROWS_PER_MESSAGE = 2000


def curator_service(backends: Backends, credentials: Credentials, scorer: Scorer) -> Service:
    settings = backends.settings
    verdicts = VerdictCache(backends, PolicySource(settings.policy))
    isolating = PoisonIsolation(scorer, backends)
    publisher = Publisher(backends, verdicts, isolating)
    schedule = Schedule(backends, verdicts, publisher)
    servicer = _Curator(backends, credentials, verdicts, publisher)
    sources = Sources(backends, verdicts, publisher, scorer)
    worker = Worker(backends, isolating)
    backlog = [Survey(backends, isolating).loop(), *BacklogWorker(backends, isolating, Stage.SERIES).loops(1)]
    return Service(
        register=lambda server: add_CuratorServiceServicer_to_server(servicer, server),
        loops=[
            *[worker.run] * settings.workers,
            *(backlog if settings.workers else ()),
            repeating(schedule.survey, min(_SURVEY_S, settings.release_interval_s / 2 or _SURVEY_S)),
            repeating(publisher.catch_up.ensure, _TEND_S),
            repeating(schedule.tend_log, _TEND_S),
            repeating(sources.keep_ready, _KEEP_READY_S),
        ],
        checks={"catalog": backends.database.check, "bucket": backends.store.check},
        mount=lambda app: app.mount("/", console(sources, credentials)),
    )


def video_service(backends: Backends, scorer: Scorer) -> Service:
    """Works off the backlog of videos. The scorer must run on this machine, since it is given files."""
    threads = backends.settings.video_workers if video_analysers() else 0
    return Service(
        loops=BacklogWorker(backends, scorer, Stage.VIDEO).loops(threads),
        checks={"catalog": backends.database.check, "bucket": backends.store.check},
    )


class _Curator:
    def __init__(
        self, backends: Backends, credentials: Credentials, verdicts: VerdictCache, publisher: Publisher
    ) -> None:
        self._backends, self._credentials, self._verdicts, self._publisher = backends, credentials, verdicts, publisher
        self._editor = Editor(backends, verdicts)
        self._lookers = ThreadPoolExecutor(4)  # separate threads, so that robots cannot crowd out releases and uploads
        self._lookups = RateLimit(backends.settings.lookups_per_s, "lookups")

    async def Lookup(self, request: pb.LookupRequest, context: Context) -> pb.LookupResponse:
        async with answering(context):
            caller = await self._credentials.authenticate(bearer(context))
            self._lookups.admit(caller)
            work = partial(look_up, self._backends, self._verdicts, request, caller)
            feedback = await asyncio.get_running_loop().run_in_executor(self._lookers, work)
        return pb.LookupResponse(feedback=feedback)

    async def Status(self, request: pb.StatusRequest, context: Context) -> pb.StatusResponse:
        return await self._answer(context, lambda _: self._status())

    async def ListVerdicts(
        self, request: pb.ListVerdictsRequest, context: Context
    ) -> AsyncIterator[pb.ListVerdictsResponse]:
        async with answering(context):
            await self._credentials.authenticate(bearer(context), admin=True)
            tables = (view.table for view in self._verdicts.views(await asyncio.to_thread(self._verdicts.cohorts)))
            while (table := await asyncio.to_thread(lambda: next(tables, None))) is not None:
                for start in range(0, len(table), _ROWS_PER_MESSAGE):
                    yield pb.ListVerdictsResponse(arrow=_arrow_stream(table.slice(start, _ROWS_PER_MESSAGE)))

    async def Publish(self, request: pb.PublishRequest, context: Context) -> pb.PublishResponse:
        return await self._answer(context, lambda _: self._publish())

    async def Override(self, request: pb.OverrideRequest, context: Context) -> pb.OverrideResponse:
        def record(caller: Caller) -> None:
            if not caller.admin:
                check_robots_drop(self._backends, request.episode_id, caller.name)
            author = author_of(caller.name, request.author)
            decide(self._backends, request.episode_id, request.decision, request.note, author)

        await self._answer(context, record, admin=request.decision != "drop")
        return pb.OverrideResponse()

    async def Edit(self, request: pb.EditRequest, context: Context) -> pb.EditResponse:
        return await self._answer(context, partial(edit_calls.edit, self._editor, request))

    async def ListEdits(self, request: pb.ListEditsRequest, context: Context) -> pb.ListEditsResponse:
        return await self._answer(context, lambda _: edit_calls.list_edits(self._backends))

    async def UndoEdit(self, request: pb.UndoEditRequest, context: Context) -> pb.UndoEditResponse:
        return await self._answer(context, partial(edit_calls.undo_edit, self._editor, request))

    async def _answer(self, context: Context, work: Callable[[Caller], T], admin: bool = True) -> T:
        async with answering(context):
            caller = await self._credentials.authenticate(bearer(context), admin)
            self._lookups.admit(caller)
            return await asyncio.to_thread(work, caller)

    def _status(self) -> pb.StatusResponse:
        response = pb.StatusResponse(quarantined=self._backends.episodes.count_quarantined())
        published = self._backends.releases.latest_of_all(published=True)
        for cohort, summary in self._verdicts.summaries(self._verdicts.cohorts()).items():
            latest = published.get(cohort)
            response.cohorts.add(
                task=cohort.task,
                robot=cohort.robot,
                **summary.tally.totals(),
                reasons=summary.tally.by_reason(),
                release=latest.info.number if latest else 0,
                held=self._publisher.held(cohort, summary),
                waiting=summary.waiting,
            )
        return response

    def _publish(self) -> pb.PublishResponse:
        wait_for_backlog(self._backends, _BACKLOG_WAIT_S)
        response = pb.PublishResponse()
        for cohort, done in self._publisher.publish_all().items():
            entry = response.publications.add(
                task=cohort.task, robot=cohort.robot, created=done.created, held=done.held, waiting=done.waiting
            )
            if done.latest:
                entry.release, entry.episodes = done.latest.number, done.latest.counts["accepted"]
        return response


def _arrow_stream(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())
