"""Plants a camera fault in any footage, simulated or real, and writes the videos."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fleetsift_client.episode import Array, Video

Clips = dict[str, Array]
"""Each camera's frames, of shape (frames, height, width, 3)."""

CAMERA_FAULTS = {
    "black": "camera_blackout",
    "frozen": "camera_frozen",
    "undecodable": "camera_undecodable",
    "swapped": "camera_swapped",
    "out_of_step": "camera_out_of_step",
    "lost_frames": "camera_lost_frames",
    "blurred": "camera_blurred",
    "turned": "camera_turned",
    "missing": "camera_missing",
    "covered": "camera_blackout",
    "too_short": "camera_too_short",
    "moved": "camera_moved",
    "other_footage": "camera_other_footage",
    "knocked": "camera_moved",
}
"""The faults in the order in which they are planted, each with the code under which it should be found."""


class _Take(NamedTuple):
    """One camera's frames, which a fault may change in place."""

    frames: Array
    fps: float
    random: np.random.Generator

    def middle(self, least: float, most: float) -> slice:
        """A stretch of between these shares of the frames, away from both ends."""
        length = self.random.uniform(least, most)
        start = self.random.uniform(0.25, max(0.25, 0.75 - length))
        return slice(round(start * len(self.frames)), round((start + length) * len(self.frames)))

    def all_or_middle(self) -> slice:
        return slice(0, None) if self.random.random() < 0.5 else self.middle(0.2, 0.4)


def record(
    clips: Clips,
    fps: float,
    stem: Path,
    fault: str,
    camera: str,
    random: np.random.Generator,
    other: Array | None = None,
) -> dict[str, Video]:
    """Write each clip beside `stem`, with a fault, or "" for none, in one camera. `other` is for `other_footage`."""
    from fleetsift.readers.video_writing import encode_frames

    clips = dict(clips)
    if fault == "missing":
        del clips[camera]
    elif fault == "swapped":
        second = next(name for name in clips if name != camera)
        clips[camera], clips[second] = clips[second], clips[camera]
    elif fault == "other_footage":
        assert other is not None
        clips[camera] = other
    elif fault in _SPOILERS:
        clips[camera] = _SPOILERS[fault](_Take(clips[camera].copy(), fps, random))
    paths = {name: stem.with_name(f"{stem.name}.{name}.mp4") for name in clips}
    stem.parent.mkdir(parents=True, exist_ok=True)
    for name, frames in clips.items():
        encode_frames(frames, fps, paths[name])
    if fault == "undecodable":
        _zero_a_block(paths[camera], random)
    return {name: Video.from_file(path) for name, path in paths.items()}


def _black(take: _Take) -> Array:
    dark = take.frames[take.all_or_middle()]
    dark[:] = take.random.integers(0, 8, (len(dark), *dark.shape[1:3], 1), np.uint8)
    return take.frames


def _covered(take: _Take) -> Array:
    """By a finger or a cloth: a dim glow that falls off to one side, with noise."""
    hidden = take.frames[take.all_or_middle()]
    glow = np.linspace(0.6, 1, hidden.shape[2])[:, None] * take.random.uniform(40, 150, 3)
    hidden[:] = glow.astype(np.uint8) + take.random.integers(0, 8, (len(hidden), *hidden.shape[1:3], 1), np.uint8)
    return take.frames


def _frozen(take: _Take) -> Array:
    """Throughout, for a while, or from some point to the end."""
    span = take.all_or_middle()
    stuck = take.frames[span.start : span.stop if take.random.random() < 0.6 else None]
    stuck[:] = stuck[0]
    return take.frames


def _blurred(take: _Take) -> Array:
    from scipy.ndimage import uniform_filter

    side = max(5, round(take.frames.shape[2] * take.random.uniform(0.02, 0.04)))
    return np.asarray(uniform_filter(uniform_filter(take.frames, (1, side, side, 1)), (1, side, side, 1)))


def _out_of_step(take: _Take) -> Array:
    late = round(take.random.choice([-1, 1]) * take.random.uniform(0.3, 1) * take.fps)
    return np.asarray(take.frames.take(np.arange(len(take.frames)) - late, axis=0, mode="clip"))


def _lost_frames(take: _Take) -> Array:
    start = take.middle(0, 0).start
    return np.delete(take.frames, slice(start, start + int(take.random.integers(3, 13))), axis=0)


def _too_short(take: _Take) -> Array:
    return take.frames[: round(len(take.frames) * take.random.uniform(0.3, 0.65))]


def _turned(take: _Take) -> Array:
    return np.rot90(take.frames, take.random.choice([1, 2, 2, 3]), (1, 2))


def _knocked(take: _Take) -> Array:
    """Moved in the middle of the episode."""
    return _moved(take, take.middle(0.2, 0.4).start)


def _moved(take: _Take, first: int = 0) -> Array:
    """From the frame `first` on, by 8% to 20% of the picture."""
    knocked, heading = take.frames[first:], take.random.uniform(0, 2 * np.pi)
    shifts = take.random.uniform(0.08, 0.2) * np.array([np.sin(heading), np.cos(heading)]) * knocked.shape[1:3]
    rows, columns = (
        side - 1 - np.abs(side - 1 - np.abs(np.arange(side) - round(shift)))  # What slides in mirrors the border.
        for side, shift in zip(knocked.shape[1:3], shifts, strict=True)
    )
    knocked[:] = knocked[:, rows][:, :, columns]
    return take.frames


_SPOILERS: dict[str, Callable[[_Take], Array]] = {
    "black": _black,
    "covered": _covered,
    "frozen": _frozen,
    "blurred": _blurred,
    "out_of_step": _out_of_step,
    "lost_frames": _lost_frames,
    "too_short": _too_short,
    "turned": _turned,
    "moved": _moved,
    "knocked": _knocked,
}


def _zero_a_block(path: Path, random: np.random.Generator) -> None:
    """As a bad block of a memory card does. The file's index stays whole."""
    import av

    with path.open("rb") as file, av.open(file, "r") as container:
        starts = [packet.pos for packet in container.demux(video=0) if packet.pos and packet.size]
    first = int(random.uniform(0.2, 0.8) * len(starts))
    start, end = starts[first] + int(random.integers(10)), starts[min(first + 3, len(starts) - 1)]
    with path.open("r+b") as damaged:
        damaged.seek(start)
        damaged.write(bytes(max(0, end - start)))
