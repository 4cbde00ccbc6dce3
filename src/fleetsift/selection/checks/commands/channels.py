"""The stored features of episodes that have the same columns, and what is usual for them in each cohort."""

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fleetsift.analysers.commands import records
from fleetsift.analysers.commands.analyser import DEGREE, Layout
from fleetsift.selection.checks.peers import Peers
from fleetsift.selection.index import ScoreIndex
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask

SMALLEST_COHORT = 3
"""It takes two sound episodes to outvote a faulty one."""
_QUARTILE_TO_DEVIATION = 3.14


class Channels:
    """Arrays have a row for each episode, and NaN for what is not known. Some have a column for each channel."""

    def __init__(self, episodes: ScoreIndex, layout: Layout) -> None:
        self.episodes, self.layout = episodes, layout
        self.peers = Peers(episodes, groups.renumber(episodes.cohort))
        self.low, self.high, self.gain, self.offset, self.error = self._fields("action_channels", len(layout.action), 5)
        self.mean, self.start, self.end = self._fields("state_channels", len(layout.state), 3)
        self.fit, self.size = episodes.numbers("action_fit"), episodes.numbers("action_gain")
        self.action_names, self.state_names = (np.array(names, object) for names in (layout.action, layout.state))

    def _fields(self, name: str, width: int, fields: int) -> Floats:
        """As (fields, episodes, channels). Single precision halves the memory that a million episodes take."""
        stored = self.episodes.vectors(name, np.float32, order="F")
        if stored.shape[1] != width * fields:
            return np.full((fields, len(stored), width), np.nan)
        for column in stored.T:
            column[column > 0.9 * records.UNKNOWN] = np.nan
        return stored.T.reshape(width, fields, len(stored)).transpose(1, 2, 0)

    @cached_property
    def kind(self) -> Ints:
        """As in `records.KINDS`."""
        return np.asarray(pc.index_in(self.episodes.text("action_kind"), pa.array(records.KINDS)).fill_null(0), np.intp)

    @cached_property
    def usual_kind(self) -> Ints:
        """The one that over half of the cohort has, if any."""
        shared = groups.count(self.peers.group * len(records.KINDS) + self.kind) > groups.count(self.peers.group) / 2
        by_cohort = np.zeros(self.peers.group.max() + 1, np.intp)
        by_cohort[self.peers.group[shared]] = self.kind[shared]
        return by_cohort[self.peers.group]

    @cached_property
    def of_arm(self) -> Mask:
        """Which of the action's columns command the arm, in each episode's cohort."""
        fitted = np.zeros((self.peers.group.max() + 1, self.error.shape[1]), bool)
        for column, errors in enumerate(self.error.T):
            fitted[self.peers.group[~np.isnan(errors)], column] = True
        return fitted.T.take(self.peers.group, axis=1).T

    @cached_property
    def is_joint(self) -> Mask:
        """Which of the state's columns are the arm's joints in any episode. Where they are not, `start` is NaN."""
        return np.asarray(~np.isnan(self.start).all(axis=0))

    @cached_property
    def is_zero(self) -> Mask:
        """Whose commands for the arm are all zero."""
        ignored = ~self.of_arm & self.of_arm.any(axis=1, keepdims=True)
        return np.asarray((ignored | ((self.low == 0) & (self.high == 0))).all(axis=1))

    @cached_property
    def fits_tightly(self) -> Mask:
        """Whether the arm's motion explains nearly all of the action in most of the cohort."""
        return (self.usual(self.fit, 0.3) > 0.95) & (self.usual(self.fit) > 0.98)

    @cached_property
    def usual_gain(self) -> Floats:
        return self.usual(self.gain)

    @cached_property
    def usual_error(self) -> Floats:
        return self.usual(self.error, 0.6)

    @cached_property
    def lag_s(self) -> Floats:
        """Where the fit is good enough to tell."""
        return np.where(self.fit > 0.85, self.episodes.numbers("action_lag_s"), np.nan)

    @cached_property
    def usual_lag_s(self) -> tuple[Floats, Floats]:
        """With its deviation."""
        usual = self.usual(self.lag_s)
        return usual, self.deviation(self.lag_s - usual)

    @property
    def degree(self) -> float:
        """One degree in the joints' unit. NaN if that is not known."""
        return DEGREE.get(self.layout.unit, np.nan)

    def usual(self, values: Floats, share: float = 0.5, peers: Peers | None = None) -> Floats:
        """A quantile among each episode's peers, for each column. NaN where too few of them have a value."""
        if not np.isfinite(values).any():
            return np.broadcast_to(np.nan, values.shape)
        return (peers or self.peers).quantile(values, share, SMALLEST_COHORT)

    def deviation(self, residuals: Floats, peers: Peers | None = None) -> Floats:
        """A standard deviation, from the smallest quarter of the residuals, so that a large faulty rig leaves it be."""
        return _QUARTILE_TO_DEVIATION * self.usual(np.abs(residuals), 0.25, peers)

    def share(self, which: Mask) -> Floats:
        """Of each episode's cohort."""
        return groups.count(self.peers.group, which) / groups.count(self.peers.group)


class Clue(NamedTuple):
    """An estimate for each episode, and its standard deviation among sound ones."""

    value: Floats
    deviation: Floats


def combined(clues: Sequence[Clue]) -> Clue:
    """The mean of several estimates of one quantity, each weighted by the inverse of its variance."""
    weights = [each.deviation**-2 for each in clues]
    total = reduce(np.add, weights)
    return Clue(sum(each.value * weight for each, weight in zip(clues, weights, strict=True)) / total, total**-0.5)


class Worst:
    """Each episode's column with the highest score. A score that is not known counts as 0."""

    def __init__(self, scores: Floats) -> None:
        self.score = np.fmax.reduce(scores, axis=1, initial=0).astype(np.float64)
        self.column = np.zeros(len(scores), np.intp)
        for column in reversed(range(scores.shape[1])):
            self.column[(scores[:, column] == self.score) & (self.score > 0)] = column

    def of(self, values: NDArray[Any]) -> NDArray[Any]:
        """That column's value, from an array with a row for each episode, or from one row for all."""
        chosen = values[self.column] if values.ndim == 1 else values[np.arange(len(values)), self.column]
        return np.asarray(chosen, np.float64 if values.dtype.kind == "f" else None)
