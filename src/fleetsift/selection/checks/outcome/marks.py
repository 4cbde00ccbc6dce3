"""Learns from people's success marks what failure looks like in a cohort, and looks for it in the unmarked episodes.

The classifier is a nearest shrunken centroid (Tibshirani et al., 2002), which suits few examples and many features.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from fleetsift.analysers.outcome.analyser import PLACES
from fleetsift.selection.checks.outcome.scenes import SceneChanges
from fleetsift.selection.checks.peers import Peers, in_parts
from fleetsift.selection.findings import Finding, Note, flagged, note, rejected
from fleetsift.selection.index import ScoreIndex
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask

_FEWEST_TO_FLAG, _FEWEST_TO_REJECT, _MOST_EXAMPLES = 3, 8, 200
"""Marks of each kind."""
_ACCURACY_TO_FLAG, _ACCURACY_TO_REJECT = 0.8, 0.95
_FOLDS = 8
_NUMBERS = ("grasps", "releases", "duration_s", "length_m", "length_joint")
_VECTORS = ("grips", *PLACES[1:], "object_end")


def check(episodes: ScoreIndex, failed: ScoreIndex) -> Iterator[Finding | Note]:
    if len(failed) < _FEWEST_TO_FLAG:
        return
    both, changes = _joined(episodes, failed), SceneChanges(episodes.table)
    has_failed = np.arange(len(both)) >= len(episodes)
    unmarked = np.asarray(both.column("success").is_null())
    peers = Peers(both, _comparable(both))
    teachable = (groups.count(peers.group, has_failed) >= _FEWEST_TO_FLAG) & ~both.equals("outcome_layout", "")
    for members in peers.members(teachable & unmarked):
        features = _Features(both[members], changes, np.flatnonzero(peers.sampled[members]))
        yield from _judge(both[members], features, has_failed[members], unmarked[members])


def _joined(first: ScoreIndex, second: ScoreIndex) -> ScoreIndex:
    arrays = (field.name for field in fields(first) if isinstance(getattr(first, field.name), np.ndarray))
    joined: dict[str, Any] = {name: np.append(getattr(first, name), getattr(second, name)) for name in arrays}
    return replace(first, **joined)


def _comparable(episodes: ScoreIndex) -> Ints:
    group = groups.combine(episodes.comparison, episodes.variant)
    for name in ("outcome_layout", "scene_cameras"):
        if name in episodes.table.column_names:
            group = groups.combine(group, episodes.codes(name))
    return group


class _Features:
    """Each feature's distance from its usual value, with and without the sign: an episode can err either way."""

    def __init__(self, episodes: ScoreIndex, changes: SceneChanges, sample: Ints) -> None:
        self._stored = np.column_stack([*map(episodes.numbers, _NUMBERS), *map(episodes.vectors, _VECTORS)])
        filmed = "scene_cameras" in episodes.table.column_names and episodes[sample].text("scene_cameras")[0].as_py()
        self._changes, self._rows = changes if filmed else None, episodes.row
        usual = self._raw(sample)
        usual[:, np.isnan(usual).all(axis=0)] = 0
        self._centre = np.nanmedian(usual, axis=0)
        self._scale = np.maximum(np.nanmean(np.abs(usual - self._centre), axis=0), 1e-3)
        self._scale[self._stored.shape[1] :] += 2  # The noise of a camera, in grey levels.

    def _raw(self, which: Ints) -> Floats:
        pictures = [self._changes[self._rows[which]].reshape(len(which), -1)] if self._changes else []
        return np.hstack([self._stored[which], *pictures])

    def __getitem__(self, which: Ints) -> Floats:
        signed = np.nan_to_num((self._raw(which) - self._centre) / self._scale).clip(-4, 4)
        return np.hstack([signed, np.abs(signed)])


@dataclass(frozen=True, eq=False)
class _Classifier:
    weights: Floats
    success: Floats

    @classmethod
    def fit(cls, failures: Floats, successes: Floats) -> "_Classifier":
        """Only the features that separate the two at least 60% as well as the best one get any weight."""
        gap = failures.mean(axis=0) - successes.mean(axis=0)
        scatter = np.sqrt((failures.var(axis=0) + successes.var(axis=0)) / 2) + 0.3
        separation = np.abs(gap) / scatter
        weights = np.sign(gap) * np.maximum(separation - 0.6 * separation.max(), 0) / scatter
        return cls(weights / max(weights @ gap, 1e-12), successes.mean(axis=0))

    def __call__(self, features: Floats) -> Floats:
        """0 at the typical success, and 1 at the typical failure."""
        return np.asarray((features - self.success) @ self.weights)


def _accuracy(failures: Floats, successes: Floats) -> float:
    """Balanced accuracy, cross-validated: the mean of the shares of failures and of successes that are told right."""
    right = np.zeros(2)
    for fold in range(_FOLDS):
        held = np.s_[fold::_FOLDS]
        classifier = _Classifier.fit(np.delete(failures, held, 0), np.delete(successes, held, 0))
        right += (classifier(failures[held]) > 0.5).sum(), (classifier(successes[held]) <= 0.5).sum()
    return float(np.mean(right / (len(failures), len(successes))))


def _judge(episodes: ScoreIndex, features: _Features, failed: Mask, unmarked: Mask) -> Iterator[Finding | Note]:
    """If hardly any is marked a success, the unmarked episodes stand in, since most of them are."""
    presumed = (~failed & ~unmarked).sum() < _FEWEST_TO_FLAG
    failures, successes = (features[_some(each)] for each in (failed, ~failed & (presumed | ~unmarked)))
    if len(successes) < _FEWEST_TO_FLAG:
        return
    accuracy, likeness = _accuracy(failures, successes), np.zeros(len(episodes))
    if accuracy >= _ACCURACY_TO_FLAG:
        classifier = _Classifier.fit(failures, successes)
        for part in in_parts(np.flatnonzero(unmarked)):
            likeness[part] = classifier(features[part])
    sure = accuracy >= _ACCURACY_TO_REJECT and min(len(failures), len(successes)) >= _FEWEST_TO_REJECT
    clear, alike = (likeness > 0.75) & sure, likeness > 0.5
    sentence = f"It resembles the {failed.sum()} episodes that were marked as failed."
    yield rejected(episodes, clear, "like_failures", sentence, advice="Check that the task was done.")
    yield flagged(episodes, alike & ~clear, "like_failures", sentence)
    result = f"Unmarked episodes like the failures: {alike.sum()}."
    if accuracy < _ACCURACY_TO_FLAG:
        result = "That is too low to judge the unmarked episodes."
    examples = f"{len(failures)} marked failures from {len(successes)} {'other episodes' if presumed else 'successes'}"
    yield note(episodes, f"The outcome check tells {examples} with {accuracy:.0%} accuracy, cross-validated. {result}")


def _some(which: Mask) -> Ints:
    rows = np.flatnonzero(which)
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_EXAMPLES)).astype(np.intp)]
