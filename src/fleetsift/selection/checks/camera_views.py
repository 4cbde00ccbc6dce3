"""Compares what each camera shows with what it usually shows, to find cameras that were swapped, turned or moved.

Pictures are compared by correlation, so lighting does not matter. Each rig has usual views of its own.
"""

from collections.abc import Callable, Iterator

import numpy as np

from fleetsift.analysers.cameras.features import FOLLOWS, LEAST_SHIFT, VIEW_SIDE
from fleetsift.selection.checks.videos import FEWEST, Videos, blocks, signed, unit
from fleetsift.selection.findings import Finding
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask
from fleetsift_client.episode import Array

_TURNS: dict[str, tuple[Callable[[Floats], Floats], list[list[int]]]] = {
    "turned by a quarter": (np.rot90, [[0, 1], [-1, 0]]),
    "upside down": (lambda view: view[::-1, ::-1], [[-1, 0], [0, -1]]),
    "turned by three quarters": (lambda view: np.rot90(view, -1), [[0, -1], [1, 0]]),
    "mirrored": (np.fliplr, [[-1, 0], [0, 1]]),
    "mirrored top to bottom": (np.flipud, [[1, 0], [0, -1]]),
}
"""What each does to a picture, and as a matrix to a move across and down."""
_TURNED = np.array([f"is {turn} throughout" for turn in _TURNS], object)
_SHIFTS = np.array([(down, across) for down in range(-6, 7) for across in range(-6, 7) if down or across]) / 2
"""The shifts that are tried, in cells of the view."""
_ALIKE, _CLEAR, _CONSTANT = 0.55, 0.8, 0.9
"""Correlations at which two views are probably the same, clearly the same, and the same to a small shift."""
_MARGIN = 0.35
"""How much better another camera's view, or a turned one, must fit than the usual view."""
_LEAST_CONTRAST = 3
_MOST_IN_MEDIAN = 501
_CHECK_MOUNT = "Put the camera back as it was, and fasten it."


def check(videos: Videos) -> Iterator[Finding]:
    rigs = groups.combine(videos.episodes.cohort, videos.episodes.codes("robot_id"))
    found = _Comparison(videos)
    found.knocked()
    for scope in (videos.episodes.cohort, rigs):  # The cohort shows up a rig that was set up wrongly from the start.
        enough = groups.count(groups.combine(scope, videos.peers)) >= FEWEST
        for members in groups.members(scope, found.has_view & enough):
            peers = videos.peers[members]
            found.compare([members[peers == camera] for camera in np.unique(peers)], is_rig=scope is rigs)
    yield from found.findings()


def _centred(views: Array) -> Floats:
    """Scaled so that the product of two is their correlation."""
    return unit(views - views.mean(axis=-1, keepdims=True, dtype=np.float32))


def _turned(view: Floats) -> Floats:
    """The view after each of _TURNS."""
    return np.array([turn(view.reshape(VIEW_SIDE, VIEW_SIDE)).ravel() for turn, _ in _TURNS.values()])


def _shifted(view: Floats) -> Floats:
    """The view after each of _SHIFTS. What slides in continues the border."""
    square, cells = view.reshape(VIEW_SIDE, VIEW_SIDE), np.arange(VIEW_SIDE)
    sources = np.clip(cells - _SHIFTS[..., None], 0, VIEW_SIDE - 1)
    weights = np.maximum(1 - np.abs(sources[..., None] - cells), 0).astype(view.dtype)
    return _centred((weights[:, 0] @ square @ weights[:, 1].transpose(0, 2, 1)).reshape(-1, view.size))


class _Usual:
    """The median of one kind of stored array over some videos of a camera, and the videos that are unlike it."""

    def __init__(self, arrays: Array, own: Ints, scale: Callable[[Array], Floats] = _centred) -> None:
        self._arrays, self._own, self._scale = arrays, own, scale
        self.array = unit(np.median(scale(arrays[own[:: len(own) // _MOST_IN_MEDIAN + 1]]), axis=0))
        self._likeness = np.concatenate([scale(arrays[block]) @ self.array for block in blocks(own)])
        self.likeness = groups.middle(self._likeness)
        """How like it a typical video is. It is low where the scene is new each time."""

    def unlike(self, margin: float) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Blocks of the videos that are less like it than is typical, with their scaled arrays and their likeness."""
        if len(odd := np.flatnonzero(self._likeness < self.likeness - margin)):
            for block in blocks(odd):
                yield self._own[block], self._scale(self._arrays[self._own[block]]), self._likeness[block]


class _Comparison:
    """Collects what is wrong with each video's view. The first finding on a video stands."""

    def __init__(self, videos: Videos) -> None:
        self._videos = videos
        self._views, self._edges, self._flow = map(videos.arrays, ("camera_views", "camera_edges", "camera_flow"))
        parts = blocks(np.arange(len(self._views)))
        self.has_view = np.concatenate([self._views[part].std(1, np.float32) > _LEAST_CONTRAST for part in parts])
        self._on_arm = ~videos.is_fixed & (videos.usual(videos["follows"]) > FOLLOWS)
        self._code, self._words = np.full((2, len(self._views)), "", object)
        self._clear = np.zeros(len(self._views), bool)

    def knocked(self) -> None:
        """A camera on a head or on an idle arm may also move just once, but then it does so in many episodes."""
        videos, shift_s = self._videos, self._videos["shift_s"]
        shift = videos["jump"] + videos["shift"] * videos.is_fixed
        own = np.flatnonzero((shift >= LEAST_SHIFT) & (videos.usual(shift, 0.75) < LEAST_SHIFT))
        words = [f"moved at {shift_s[at]:.1f} s, by {shift[at]:.0%} of its picture" for at in own]
        self._set(own, "camera_moved", np.array(words, object))

    def compare(self, cameras: list[Ints], is_rig: bool) -> None:
        """`cameras` has the videos of each camera in one cohort, or in one of its rigs."""
        views, names = [_Usual(self._views, own) for own in cameras], self._videos.name[[own[0] for own in cameras]]
        for own, view in zip(cameras, views, strict=True):
            is_fixed = bool(self._videos.is_fixed[own[0]])
            self._swapped_or_turned(view, np.array([each.array for each in views]), names, is_fixed)
            if is_fixed and is_rig:
                self._moved(view, least_drop=0.03, any_change=True)
            elif self._on_arm[own[0]]:  # It has no constant view, but it may have the gripper in a constant place.
                self._turned_on_arm(_Usual(self._flow, own, signed))
                if is_rig:
                    self._moved(_Usual(self._edges, own), least_drop=0.2, any_change=False)

    def _swapped_or_turned(self, usual: _Usual, all_usual: Floats, names: Array, is_fixed: bool) -> None:
        """`all_usual` has the usual view of each camera in `names`."""
        can_turn = usual.likeness >= (_ALIKE if is_fixed else _CLEAR)  # A view that varies may look turned by chance.
        for own, views, same in usual.unlike(0.03):
            others, turned = views @ all_usual.T, views @ _turned(usual.array).T * can_turn
            best = np.hstack([others, turned, views @ _shifted(usual.array).T]).max(axis=1)
            for code, fits, words in (
                ("camera_swapped", others, "is swapped: throughout, it shows the view of " + names),
                ("camera_turned", turned, _TURNED),
            ):
                fit = fits.max(axis=1)
                found = (fit >= best) & (fit > _ALIKE) & (fit > same + _MARGIN)
                self._set(own[found], code, words[fits.argmax(axis=1)][found], (fit > _CLEAR)[found])

    def _turned_on_arm(self, usual: _Usual) -> None:
        """Whatever is in view, a turned camera's picture slides the wrong way when a joint moves."""
        turns = (np.array([matrix for _, matrix in _TURNS.values()]) @ usual.array.reshape(2, -1)).reshape(
            len(_TURNS), -1
        )
        for own, flow, same in usual.unlike(_MARGIN) if usual.likeness > _CLEAR else ():
            fits = flow @ turns.T
            found = fits.max(axis=1) > np.maximum(_CLEAR * usual.likeness, same + _MARGIN)
            self._set(own[found], "camera_turned", _TURNED[fits.argmax(axis=1)][found])

    def _moved(self, usual: _Usual, least_drop: float, any_change: bool) -> None:
        """Videos whose likeness is `least_drop` below the typical, and which a shift of the usual array explains.

        With `any_change`, those that are wholly unlike it count too.
        """
        for own, views, same in usual.unlike(least_drop) if usual.likeness > _CONSTANT else ():
            fits = views @ _shifted(usual.array).T
            slid = (1 - fits.max(axis=1) < 0.6 * (1 - same)) & (1 - same > 3 * (1 - usual.likeness))
            sizes = np.hypot(*_SHIFTS[fits[slid].argmax(axis=1)].T) / VIEW_SIDE
            words = [f"has moved: throughout, its picture is shifted by about {size:.0%}" for size in sizes]
            self._set(own[slid], "camera_moved", np.array(words, object))
            text = "has moved or is another camera: throughout, its view is unlike its usual one"
            self._set(own[any_change & (same < _ALIKE)], "camera_moved", text)

    def _set(self, which: Ints, code: str, words: Array | str, clear: Mask | bool = False) -> None:
        new = self._code[which] == ""
        for kept, values in ((self._code, code), (self._words, words), (self._clear, clear)):
            kept[which[new]] = np.broadcast_to(values, len(which))[new]

    def findings(self) -> Iterator[Finding]:
        for code in ("camera_swapped", "camera_turned", "camera_moved"):
            advice = "Check which camera is plugged in where." if code == "camera_swapped" else _CHECK_MOUNT
            yield from self._videos.report(self._code == code, self._clear, code, "{}", self._words, advice=advice)
