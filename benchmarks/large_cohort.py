"""Fills a PostgreSQL catalog with one very large cohort, far faster than scoring so many episodes would.

A simulated fleet with a gripper, commands and some faults is scored and stored. Each further row is one of its rows
with new names, a new start time, and noise on every metric and place. They are placed as if a release had written them.
"""

import hashlib
import io
import json
import uuid
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import sqlalchemy as sa

from fleetsift.analysers.registry import metrics
from fleetsift.model.cohort import Cohort
from fleetsift.releases.coverage import PLACES
from fleetsift.selection.findings import sentences
from fleetsift.simulate.fleet import simulate_fleet
from fleetsift_common.catalog import schema, tasks
from tests.gateway.samples import store

COHORT = Cohort("large", "panda")
_MODELS, _OPERATORS, _RIGS = 1200, 1800, 300
_ROWS_AT_ONCE, _EPISODES_PER_FILE = 20_000, 500
_NAMES = ("episode_id", "fingerprint", "source", "operator", "robot_id", "started_at")


@cache
def _fleet():
    faults = {"defects": 0.02, "missed_grasps": 0.02, "command_faults": 0.01}
    return list(simulate_fleet(_MODELS, task=COHORT.task, far=0.1, recoveries=0.05, **faults))


def arrivals(number):
    """New episodes of the same fleet at each call."""
    random = np.random.default_rng()
    for model in _fleet()[:number]:
        joints = model.series["joints"]
        values = joints.values + random.normal(0, 1e-5, joints.values.shape).astype(joints.values.dtype)
        series = model.series | {"joints": replace(joints, values=values)}
        yield replace(model, id=uuid.uuid4().hex, started_at=datetime.now(UTC), series=series)


def fill(backends, start, stop):
    """Add episodes to a cohort that has `start`, until it has `stop`."""
    if not start:
        store(backends, _fleet()[:stop])
    with backends.database.writing() as connection:
        query = sa.select(schema.episodes).where(schema.episodes.c.id.in_([each.id for each in _fleet()]))
        models = _Models([dict(row) for row in connection.execute(query.order_by("id")).mappings()])
        revision = tasks.advance(connection)
        tasks.note_additions(backends.database, connection, [(COHORT.task, COHORT.robot)], revision)
        for first in range(start or _MODELS, stop, _ROWS_AT_ONCE):
            rows = models.varied(np.arange(first, min(first + _ROWS_AT_ONCE, stop)), revision)
            _copy(connection, "episodes", rows)
            _copy(connection, "placements", _placed(backends, rows["id"]))
        connection.exec_driver_sql("ANALYZE")


class _Models:
    """The catalog's rows of the scored fleet. New rows are written by Arrow, since JSON encoders take minutes."""

    def __init__(self, rows):
        scores = [json.loads(row["scores"]) for row in rows]
        self._rows = pa.Table.from_pylist(rows)
        self._skill = np.unique([each["operator"] for each in scores], return_inverse=True)[1]
        varied = {
            name for each in scores for name in each if name.removeprefix("moving_") in metrics() or name in PLACES
        }
        self._numbers = {name: pa.array([each.get(name) for each in scores]) for name in sorted(varied)}
        fixed = ({name: value for name, value in each.items() if name not in (*varied, *_NAMES)} for each in scores)
        self._fixed = pa.array([json.dumps(each, separators=(",", ":"))[1:] for each in fixed])

    def varied(self, numbers, revision):
        random = np.random.default_rng(numbers[0])
        model, skills = random.integers(len(self._rows), size=len(numbers)), self._skill.max() + 1
        operator = random.integers(_OPERATORS // skills, size=len(numbers)) * skills + self._skill[model]
        ids, fingerprints = (pa.array([random.bytes(16).hex() for _ in numbers]) for _ in range(2))
        operators, rigs = sentences("sim-{}", operator), sentences("rig-{}", operator % _RIGS)
        times = pc.strftime(pa.array(1_780_000_000 + numbers, pa.timestamp("s")), "%Y-%m-%dT%H:%M:%S+00:00")
        names = zip(_NAMES, (ids, fingerprints, sentences("{}/{}", rigs, numbers), operators, rigs, times), strict=True)
        scale = random.lognormal(0, 0.1, len(numbers))
        parts = [sentences(f'"{name}":"{{}}",', texts) for name, texts in names]
        for name, values in self._numbers.items():
            parts.append(sentences(f'"{name}":{{}},', _noisy(values.take(model), scale, random)).fill_null(""))
        scores = pc.binary_join_element_wise("{", *parts, self._fixed.take(model), "")
        rows = self._rows.take(model)
        new = {"id": ids, "digest": ids, "operator": operators, "robot_id": rigs, "scores": scores}
        new["revision"] = pa.repeat(revision, len(rows))
        return pa.table({name: new.get(name, rows[name]) for name in rows.column_names})


def _noisy(values, scale, random):
    """Numbers times `scale`, or lists of coordinates moved by about a millimetre, as JSON."""
    if not pa.types.is_list(values.type):
        return pc.multiply(values, scale)
    moved = np.round(np.asarray(values.values) + random.normal(0, 0.001, len(values.values)), 4)
    lists = pa.ListArray.from_arrays(values.offsets, pc.cast(moved, pa.string()), mask=values.is_null())
    return sentences("[{}]", pc.binary_join(lists, ","))


def _placed(backends, ids):
    files = [
        f"data/{hashlib.sha256(each.encode()).hexdigest()}.parquet" for each in ids.to_pylist()[::_EPISODES_PER_FILE]
    ]
    for name in files:
        backends.store.put(COHORT.prefix + name, b"stands in for their data")
    data_files = pa.array(files).take(np.arange(len(ids)) // _EPISODES_PER_FILE)
    same = {name: pa.repeat(text, len(ids)) for name, text in (("cohort", COHORT.prefix), ("media", ""))}
    return pa.table({"episode_id": ids, "data_file": data_files, **same})


def _copy(connection, name, rows):
    pyarrow.csv.write_csv(rows, text := io.BytesIO())
    statement = f"COPY {name} ({', '.join(rows.column_names)}) FROM STDIN (FORMAT csv, HEADER)"
    with connection.connection.driver_connection.cursor() as cursor, cursor.copy(statement) as copy:
        copy.write(text.getbuffer())
