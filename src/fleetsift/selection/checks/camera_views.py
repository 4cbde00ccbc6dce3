"""Compares each camera's view with its usual one, to find cameras that were swapped, turned or moved.

Views are compared by correlation, so lighting does not matter. Rigs differ, so each has usual views of its own.
"""

import base64
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import compress

import numpy as np

from fleetsift.analysers.cameras.features import VIEW_CHARACTERS, VIEW_SIDE
from fleetsift.model import columns
from fleetsift.selection.checks.videos import FEWEST, Videos
from fleetsift.selection.findings import Finding
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask
from fleetsift_client.episode import Array

_TURNS: dict[str, Callable[[Floats], Floats]] = {
    "turned by a quarter": np.rot90,
    "upside down": lambda view: view[::-1, ::-1],
    "turned by three quarters": lambda view: np.rot90(view, -1),
    "mirrored": np.fliplr,
    "mirrored top to bottom": np.flipud,
}
_SHIFTS = np.array([(down, across) for down in range(-6, 7) for across in range(-6, 7) if down or across]) / 2
"""In cells of the view."""
_LEAST_SHIFT = 0.04
_ALIKE, _CLEAR = 0.55, 0.8
"""Two views with this correlation are probably, and clearly, the same."""
_MARGIN = 0.35
_LEAST_CONTRAST = 3
_MOST_IN_MEDIAN, _BLOCK = 501, 8192
_CHECK_MOUNT = "Put the camera back as it was, and fasten it."


def check(videos: Videos) -> Iterator[Finding]:
    yield from _knocked(videos)
    views = _stored_views(videos)
    rigs = groups.combine(videos.episodes.cohort, columns.encode(videos.episodes.text("robot_id"))[0])
    found = _Comparison(videos, views)
    for scope in (videos.episodes.cohort, rigs):  # A rig may have been set up wrongly from the start.
        seen = views.any(axis=1) & (groups.count(groups.combine(scope, videos.peers)) >= FEWEST)
        for members in groups.members(scope, seen):
            found.compare(members, is_rig=scope is rigs)
    yield from found.findings()


def _knocked(videos: Videos) -> list[Finding]:
    """A camera on a head or on an idle arm also moves once, but then it does so in many episodes."""
    shift = videos["shift"]
    knocked = (shift >= _LEAST_SHIFT) & videos.is_fixed & (videos.usual(shift, 0.75) == 0)
    values = (videos["shift_s"].round(1), (100 * shift).round())
    return videos.report(
        knocked, False, "camera_moved", "moved at {} s, by {}% of its picture", *values, advice=_CHECK_MOUNT
    )


def _stored_views(videos: Videos) -> Array:
    """As bytes. Zeros where there is none, or it has next to no contrast."""
    views, texts = np.zeros((len(videos.name), VIEW_SIDE**2), np.uint8), videos.episodes.text("camera_views")
    for block in _blocks(np.arange(len(views))):
        starts = (videos.position[block] * VIEW_CHARACTERS).tolist()
        parts = [
            text[at : at + VIEW_CHARACTERS] for text, at in zip(texts.take(block).to_pylist(), starts, strict=True)
        ]
        whole = np.array([len(part) == VIEW_CHARACTERS for part in parts], bool)
        with suppress(ValueError):  # The table was edited by hand.
            found = np.frombuffer(base64.b64decode("".join(compress(parts, whole))), np.uint8)
            found = found.reshape(whole.sum(), VIEW_SIDE**2)
            views[block[whole]] = found * (found.std(axis=1, dtype=np.float32, keepdims=True) > _LEAST_CONTRAST)
    return views


def _blocks(indices: Ints) -> list[Ints]:
    """A million views would take gigabytes as floats."""
    return np.array_split(indices, len(indices) // _BLOCK + 1)


def _unit(views: Array) -> Floats:
    """Scaled so that the product of two is their correlation."""
    centred = views - views.mean(axis=-1, keepdims=True, dtype=np.float32)
    return np.asarray(centred / np.maximum(np.sqrt(np.einsum("...i,...i", centred, centred))[..., None], 1e-9))


def _variations(view: Floats) -> Floats:
    """The view after each of _TURNS, and then each of _SHIFTS. What slides in continues the border."""
    square, cells = view.reshape(VIEW_SIDE, VIEW_SIDE), np.arange(VIEW_SIDE)
    sources = np.clip(cells - _SHIFTS[..., None], 0, VIEW_SIDE - 1)
    weights = np.maximum(1 - np.abs(sources[..., None] - cells), 0).astype(view.dtype)
    shifted = weights[:, 0] @ square @ weights[:, 1].transpose(0, 2, 1)
    return _unit(np.concatenate([[turn(square) for turn in _TURNS.values()], shifted]).reshape(-1, view.size))


class _Comparison:
    """What each video's view has been found to be, if it is not its camera's usual one."""

    def __init__(self, videos: Videos, views: Array) -> None:
        self._videos, self._views = videos, views
        self._code, self._words = np.full((2, len(views)), "", object)
        self._clear = np.zeros(len(views), bool)

    def compare(self, members: Ints, is_rig: bool) -> None:
        """`members` are the videos of one cohort, or of one rig in it."""
        peers = self._videos.peers[members]
        cameras = [members[peers == camera] for camera in np.unique(peers)]
        samples = (_unit(self._views[own[:: len(own) // _MOST_IN_MEDIAN + 1]]) for own in cameras)
        usual = _unit(np.array([np.median(sample, axis=0) for sample in samples]).reshape(-1, VIEW_SIDE**2))
        names = np.array([self._videos.name[own[0]] for own in cameras], object)
        for at, own in enumerate(cameras):
            same = np.concatenate([_unit(self._views[block]) @ usual[at] for block in _blocks(own)])
            # With no usual view, as where the scene is new each time, nothing is unusual.
            if (typical := float(np.median(same))) >= _ALIKE and len(odd := own[same < typical - 0.03]):
                can_move = is_rig and typical > 0.9 and bool(self._videos.is_fixed[own[0]])
                for block in _blocks(odd):
                    self._explain(block, usual, names, at, typical, can_move)

    def _explain(self, own: Ints, usual: Floats, names: Array, at: int, typical: float, can_move: bool) -> None:
        """`usual` has the view of each camera in `names`. These videos are of the one at `at`, and unlike its view."""
        views = _unit(self._views[own])
        likeness, varied = views @ usual.T, views @ _variations(usual[at]).T
        turned, shifted = np.split(varied, [len(_TURNS)], axis=1)
        same, best = likeness[:, at], np.maximum(varied.max(axis=1), likeness.max(axis=1))
        for code, fits, words in (
            ("camera_swapped", likeness, "is swapped: throughout, it shows the view of " + names),
            ("camera_turned", turned, np.array([f"is {turn} throughout" for turn in _TURNS], object)),
        ):
            fit = fits.max(axis=1)
            found = (fit >= best) & (fit > _ALIKE * typical) & (fit > same + _MARGIN)
            self._set(own[found], code, words[fits.argmax(axis=1)][found], (fit > _CLEAR)[found])
        if can_move:
            self._moved(own, same, shifted, typical)

    def _moved(self, own: Ints, same: Floats, shifted: Floats, typical: float) -> None:
        """For a fixed camera whose view is nearly the same in most episodes."""
        size = np.hypot(*_SHIFTS[shifted.argmax(axis=1)].T) / VIEW_SIDE
        slid = (1 - shifted.max(axis=1) < 0.6 * (1 - same)) & (1 - same > 3 * (1 - typical))
        words = [f"has moved: throughout, its picture is shifted by about {share:.0%}" for share in size[slid]]
        self._set(own[slid], "camera_moved", np.array(words, object), np.zeros(slid.sum(), bool))
        other = own[same < _ALIKE]
        words = ["has moved or is another camera: throughout, its view is unlike its usual one"] * len(other)
        self._set(other, "camera_moved", np.array(words, object), np.zeros(len(other), bool))

    def _set(self, which: Ints, code: str, words: Array, clear: Mask) -> None:
        """The first finding on a video stands."""
        new = self._code[which] == ""
        self._code[which[new]], self._words[which[new]], self._clear[which[new]] = code, words[new], clear[new]

    def findings(self) -> Iterator[Finding]:
        for code in ("camera_swapped", "camera_turned", "camera_moved"):
            advice = "Check which camera is plugged in where." if code == "camera_swapped" else _CHECK_MOUNT
            yield from self._videos.report(self._code == code, self._clear, code, "{}", self._words, advice=advice)
