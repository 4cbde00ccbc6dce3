"""Tells a robot what became of its episodes."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.analysers.registry import analysers
from fleetsift.model.cohort import Cohort
from fleetsift.selection.advice import advice
from fleetsift_api.v1 import curator_pb2 as pb
from fleetsift_client import limits
from fleetsift_client.validation import check_count, check_text
from fleetsift_common.auth import Caller
from fleetsift_common.backends import Backends
from fleetsift_common.catalog.episodes import Stored
from fleetsift_common.score_messages import write_problem
from fleetsift_curator.cohort_view import View
from fleetsift_curator.repeats import how_to_relabel
from fleetsift_curator.verdict_cache import VerdictCache

_DUPLICATE = "It has the same samples as an episode that came first."
"""What a robot is told of a duplicate. The verdict's own detail may name a path on another robot."""


def look_up(backends: Backends, verdicts: VerdictCache, request: pb.LookupRequest, caller: Caller) -> list[pb.Feedback]:
    """The feedback on each episode. Another robot's episode is reported as if it had not arrived."""
    receipts = request.receipts
    check_count("receipts", len(receipts), limits.LOOKUP_EPISODES)
    for receipt in receipts:
        check_text("receipts", receipt.episode_id + receipt.digest)
    stored = backends.episodes.find([each.episode_id for each in receipts])
    others = [each for each in receipts if not _is_callers(stored.get(each.episode_id), each, caller)]
    set_aside = {each.id: each for each in backends.episodes.quarantined([each.digest for each in others])}
    erased = backends.erasures.uploaders([each.episode_id for each in others])
    answers = [pb.Feedback(episode_id=receipt.episode_id, state=pb.STATE_PENDING) for receipt in receipts]
    scored = defaultdict[Cohort, list[pb.Feedback]](list)
    cohort_of = cache(verdicts.cohort_of)
    for receipt, answer in zip(receipts, answers, strict=True):
        found, bad = stored.get(receipt.episode_id), set_aside.get(receipt.digest)
        if found and _is_callers(found, receipt, caller):
            answer.state = pb.STATE_SCORED
            answer.problems.extend(map(write_problem, found.problems))
            answer.waiting_for.extend(each.name for each in analysers() if each.name not in found.versions)
            if request.standing:
                scored[cohort_of(found.task, found.robot)].append(answer)
        elif found and bad and bad.other_labels and (caller.admin or bad.uploader == caller.name):
            answer.state, answer.other_labels = pb.STATE_SCORED, how_to_relabel(found, bad)
            answer.problems.extend(map(write_problem, found.problems))
        elif bad and (caller.admin or bad.uploader == caller.name):
            answer.state, answer.detail = pb.STATE_QUARANTINED, bad.cause
        elif receipt.episode_id in erased and (caller.admin or erased[receipt.episode_id] == caller.name):
            answer.state, answer.detail = pb.STATE_ERASED, "its operator's episodes were erased on request"
    for cohort, some in scored.items():
        _add_standing(verdicts.view(cohort, recent=True), some, caller)
    return answers


def _is_callers(found: Stored | None, receipt: pb.Receipt, caller: Caller) -> bool:
    return (
        found is not None and receipt.digest in ("", found.digest) and (caller.admin or found.uploader == caller.name)
    )


def _add_standing(view: View, answers: Sequence[pb.Feedback], caller: Caller) -> None:
    ids = pa.array([answer.episode_id for answer in answers])
    for selection in view.selections:
        table = selection.table.select(["episode_id", "verdict", "reason", "detail", "standing"])
        rows = {row["episode_id"]: row for row in table.filter(pc.is_in(table["episode_id"], ids)).to_pylist()}
        for answer in answers:
            if row := rows.get(answer.episode_id):
                if row["reason"] == "duplicate" and not caller.admin:
                    row["detail"] = _DUPLICATE
                answer.MergeFrom(pb.Feedback(**row, advice=advice(selection, answer.episode_id)))
