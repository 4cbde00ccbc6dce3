"""Where a robot's program starts."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone

import numpy as np

from fleetsift_client.episode import (
    EFFORT,
    JOINTS,
    ORIENTATION,
    ORIENTATION_NAMES,
    POSITION,
    POSITION_NAMES,
    Calibration,
    Episode,
)
from fleetsift_client.recording import Recording
from fleetsift_client.samples import Samples
from fleetsift_client.spool import Spool, SpoolFull

MIN_FREE_BYTES = 256 << 20
"""Twice the largest episode, so that one that may be opened can be saved."""


class Recorder:
    """Records one robot's episodes into a spool. It never uses the network: an Uploader sends what it saves.

    `joints` names the columns of the series "joints" and "effort"; `names` and `units` describe any series, by name.
    No episode is opened while finished ones take `max_bytes` or more, or the disk has under `min_free_bytes` left.
    """

    def __init__(
        self,
        spool: str | os.PathLike[str],
        *,
        robot: str = "",
        joints: Sequence[str] = (),
        robot_id: str = "",
        names: Mapping[str, Sequence[str]] | None = None,
        units: Mapping[str, str] | None = None,
        calibration: Mapping[str, Calibration] | None = None,
        max_bytes: int | None = None,
        min_free_bytes: int = MIN_FREE_BYTES,
    ) -> None:
        usual = {JOINTS: joints, EFFORT: joints, POSITION: POSITION_NAMES, ORIENTATION: ORIENTATION_NAMES}
        self._names = {series: tuple(columns) for series, columns in {**usual, **(names or {})}.items()}
        self._units, self._calibration = dict(units or {}), dict(calibration or {})
        self._robot, self._robot_id = robot, robot_id
        self._max_bytes, self._min_free_bytes = max_bytes, min_free_bytes
        self.spool = Spool(spool)
        self.spool.recover()

    def episode(
        self,
        task: str = "",
        *,
        operator: str = "",
        variant: str = "",
        source: str = "",
        tags: Mapping[str, str] | None = None,
    ) -> Recording:
        """Open an episode. This waits for the disk, and raises SpoolFull before anyone has spent time on it."""
        self._check_room()
        labels = Episode(
            id=str(uuid.uuid4()),
            time=np.empty(0),
            series={},
            source=source,
            task=task,
            robot=self._robot,
            robot_id=self._robot_id,
            operator=operator,
            started_at=datetime.now(timezone.utc),
            variant=variant,
            tags=dict(tags or {}),
            calibration=self._calibration,
        )
        return Recording(self.spool, labels, Samples(self._names, self._units))

    def _check_room(self) -> None:
        root, remedy = self.spool.root, f"Nothing is evicted: see `fleetsift-client status {self.spool.root}`"
        if (free := shutil.disk_usage(root).free) < self._min_free_bytes:
            raise SpoolFull(f"the spool's disk has {free} bytes free, and needs {self._min_free_bytes}. {remedy}")
        if self._max_bytes is not None:
            used = sum(entry.size for entry in self.spool.ready() + self.spool.aside())
            if used >= self._max_bytes:
                raise SpoolFull(f"the spool holds {used} unsent bytes, and its limit is {self._max_bytes}. {remedy}")
