"""A sign of failure in the cameras: what the task usually changes looks as it did at the start."""

import numpy as np
import pyarrow as pa

from fleetsift.analysers.outcome import scene
from fleetsift.model.columns import Picker, typed
from fleetsift.selection.checks.outcome.places import Places
from fleetsift.selection.checks.peers import Peers, in_parts
from fleetsift.util import groups
from fleetsift.util.groups import Ints, Mask
from fleetsift_client.episode import Array
from fleetsift_client.errors import FleetsiftError

_CHANGED = 4
"""In grey levels of 255. A cell belongs to a region if it usually changes by more."""
_SMALLEST_REGION = 10
"""The least that a region's cells usually change by together."""
_PLAIN_EVIDENCE = 40
"""The unchanged regions must usually change by this much, or by half as much as all colour does. A faint region alone
is often only hidden behind the gripper."""
_UNCHANGED, _PARTLY = 0.25, 0.55
"""As shares of the usual change."""


class SceneChanges:
    """A score table's column `scene_change`, decoded a few rows at a time."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table

    def __getitem__(self, rows: Ints) -> Array:
        try:
            return scene.decode(Picker(rows).take(typed(self._table, "scene_change")).to_pylist())
        except (ValueError, TypeError) as error:
            raise FleetsiftError("column scene_change: it is damaged; score the episodes again") from error


class Scenes:
    """What the cameras say of each of the peers. Each rig is judged by itself, since its cameras stand elsewhere."""

    def __init__(self, peers: Peers) -> None:
        table, rows = peers.episodes.table, peers.episodes.row
        self._cameras, self._found = np.full(len(table), "", object), np.zeros((3, len(table)), bool)
        group = np.zeros(len(table), np.intp)
        if "scene_change" in table.column_names:
            self._judge(filmed := Peers.of(peers.episodes, "scene_cameras", "robot_id"))
            group[filmed.episodes.row] = filmed.group
        self._group, self.unchanged_in = group[rows], self._cameras[rows]
        """A camera in which something that the peers change is unchanged, or ""."""
        self.clearly_unchanged, self._as_usual, self._somehow = self._found[:, rows]

    def show_success(self, looks_empty: Mask, places: Places) -> Mask:
        """Which of the grasps that look empty moved an object all the same.

        The change in the picture must not be just the arm. So the arm must be back at its start, or the same cameras
        must show no change after another such grasp.
        """
        if not (looks_empty & (self._as_usual | self._somehow)).any():
            return np.zeros(len(self._group), bool)
        sees_misses = groups.count(self._group, looks_empty & (self.unchanged_in != "")) > 0
        return np.asarray(looks_empty & ((self._as_usual & sees_misses) | (self._somehow & places.ended_at_start())))

    def _judge(self, peers: Peers) -> None:
        changes, names = SceneChanges(peers.episodes.table), peers.episodes.text("scene_cameras")
        for members in peers.members(np.ones(len(peers.group), bool)):
            usual = _UsualChange(changes[peers.episodes.row[members[peers.sampled[members]]]])
            labels = np.array(names[members[0]].as_py().split(scene.SEPARATOR))
            for rows in in_parts(peers.episodes.row[members]):
                unchanged, clear = usual.judge(own := changes[rows])
                best = labels.take((unchanged + clear * 1).argmax(axis=1), mode="clip")
                self._cameras[rows] = np.where(unchanged.any(axis=1), best, "")
                self._found[:, rows] = clear.any(axis=1), *usual.changed(own)


class _UsualChange:
    """How the pictures change in a sample of episodes.

    A region is a patch of neighbouring cells that nearly always change in one direction of one channel.
    """

    def __init__(self, sample: Array) -> None:
        weights = _patches(np.median(sample, axis=0))
        totals = _flat(sample) @ weights
        usual = np.median(totals, axis=0)
        dependable = (usual >= _SMALLEST_REGION) & _all_or_nothing(totals, usual)
        self._weights, self._usual = weights[:, dependable], usual[dependable]
        camera, channel, *_ = np.unravel_index(np.abs(self._weights).argmax(axis=0), sample.shape[1:])
        self._of_camera, self._in_colour = camera[:, None] == np.arange(sample.shape[1]), channel > 0
        self._enough = min(_PLAIN_EVIDENCE, self._usual[self._in_colour].sum() / 2 or np.inf)
        peaks, colour_peaks = _peaks(sample)
        self._peak, self._colour_peak = np.median([peaks, colour_peaks], axis=1)
        self._always_changes = (self._peak >= _PLAIN_EVIDENCE) & ((peaks >= _PARTLY * self._peak).mean(axis=0) >= 0.7)

    def judge(self, changes: Array) -> tuple[Mask, Mask]:
        """By episode and camera: whether a region or the whole picture is unchanged, and whether that is clear.

        An object that went to a second goal leaves a region unchanged too. So it is clear only if no colour moved.
        """
        regions = _flat(changes) @ self._weights < _UNCHANGED * self._usual
        # Where all colour moved as usual, brightness alone is a shadow, the arm or a clock in the picture.
        in_colour = (regions & self._in_colour).any(axis=1) | ~self._in_colour.any()
        regions &= (in_colour & (regions @ self._usual >= self._enough))[:, None]
        peaks, colour_peaks = _peaks(changes)
        no_colour = colour_peaks < np.maximum(self._colour_peak / 2, _SMALLEST_REGION)
        unchanged = (regions @ self._of_camera) | (self._always_changes & no_colour & (peaks < _UNCHANGED * self._peak))
        return unchanged, ((regions & self._in_colour) @ self._of_camera) & no_colour

    def changed(self, changes: Array) -> tuple[Mask, Mask]:
        """By episode: whether every region of colour changed as usual, and whether every region changed in any way.

        Another object may have another colour. Each is false where there are no such regions.
        """
        enough, in_colour = _PARTLY * self._usual, self._in_colour
        as_usual = (_flat(changes) @ self._weights > enough)[:, in_colour].all(axis=1) & in_colour.any()
        cells = np.abs(self._weights).reshape(*changes.shape[1:], len(enough)).max(axis=1)
        cells = cells.reshape(changes[0, :, 0].size, len(enough))
        totals = np.max([np.abs(_flat(changes[:, :, channel]) @ cells) for channel in range(3)], axis=0)
        return as_usual, (totals > enough).all(axis=1) & bool(len(enough))


def _all_or_nothing(changes: Array, usual: Array) -> Mask:
    """Whether each region changes fully or not at all, as when an object comes or goes. An arm hides by degrees."""
    shares = changes / np.maximum(usual, 1)
    unchanged, changed = np.abs(shares) < _UNCHANGED, shares >= _PARTLY
    partly = 1 - unchanged.mean(axis=0) - changed.mean(axis=0)
    typical = (shares * changed).sum(axis=0) / changed.sum(axis=0)
    scatter = (np.abs(shares / typical - 1) * changed).sum(axis=0) / changed.sum(axis=0)
    # Among few episodes, objects that lie anywhere can by chance look as if they had a usual place.
    enough = changed.mean(axis=0) >= 0.6 + 0.5 / np.sqrt(len(shares))
    return np.asarray(enough & (scatter <= 0.35) & (partly <= np.maximum(0.04, unchanged.mean(axis=0) / 4)))


def _patches(usual: Array) -> Array:
    """Shape (cells, patches): 1 or -1 on a patch's cells, by the direction in which they change.

    A patch of colour takes in the cells around it, since an object does not always land on the same ones.
    """
    from scipy import ndimage

    touching = np.zeros((3,) * 5, bool)
    touching[1, 1, 1] = True
    changed = np.stack([usual > _CHANGED, usual < -_CHANGED])
    changed[:, :, 1:] = (ndimage.binary_dilation(changed, touching) & ~changed[::-1])[:, :, 1:]
    labels, count = ndimage.label(changed, touching)
    rises, falls = labels.reshape(2, -1, 1) == np.arange(1, count + 1)
    return np.asarray(rises * 1 - falls, np.float32)


def _peaks(changes: Array) -> tuple[Array, Array]:
    """By episode and camera, the most that any channel changed in 3 by 3 cells, and the most that a colour did.

    An object that is only nudged cancels out.
    """
    cells = changes.astype(np.int16, order="C")
    rows = cells[..., :-2, :] + cells[..., 1:-1, :] + cells[..., 2:, :]
    peaks = np.abs(rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]).max(axis=(3, 4))
    return peaks.max(axis=2), peaks[..., 1:].max(axis=2)


def _flat(changes: Array) -> Array:
    """Sums of these small whole numbers are exact, in any order."""
    return changes.reshape(len(changes), -1).astype(np.float32)
