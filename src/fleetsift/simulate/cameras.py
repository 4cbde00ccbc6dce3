"""Simulated cameras: a flat drawing of the arm carrying an object over a patterned table, with sensor noise."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import cycle
from pathlib import Path

import numpy as np

from fleetsift.simulate.camera_faults import CAMERA_FAULTS, Clips, record
from fleetsift.simulate.grasps import MISSED
from fleetsift_client.episode import JOINTS, Array, Episode
from fleetsift_client.errors import FleetsiftError

CAMERAS = ("top", "wrist", "side")
WIDTH, HEIGHT = 128, 96
FPS = 30
_LONGEST_S = 300
_LINKS = np.array([26.0, 22.0, 16.0])
"""In pixels."""
_MARGIN = 64
"""Pixels of table beyond the picture, for the wrist camera to move over."""
_FINE = 4
"""The table is drawn this many times finer than the picture, so that the wrist camera glides."""


def film_fleet(
    episodes: Iterable[Episode], folder: Path, cameras: int = 2, faults: float = 0.05, seed: int = 0
) -> Iterator[Episode]:
    """The episodes with videos from the first `cameras` of CAMERAS, which are written to `folder`.

    The share `faults` of them get one of CAMERA_FAULTS, each kind in turn, and name it in the tag `camera_fault`.
    """
    if not 1 <= cameras <= len(CAMERAS):
        raise FleetsiftError(f"cameras: {cameras} is outside 0 to {len(CAMERAS)}")
    if not 0 <= faults <= 1:
        raise FleetsiftError(f"camera faults: {faults} is outside 0 to 1")
    random, kinds = np.random.default_rng(abs(seed)), cycle(k for k in CAMERA_FAULTS if cameras > 1 or k != "swapped")
    sound: Episode | None = None
    for episode in episodes:
        is_spoilt = random.random() < faults and sound is not None and not episode.tags.get("defect")
        filmed = film(episode, folder, CAMERAS[:cameras], next(kinds) if is_spoilt else "", sound)
        if not (is_spoilt or episode.tags.get("defect")) and len(episode.time) >= len((sound or episode).time):
            sound = episode  # The longest, so that its footage would not merely be too short for another.
        yield filmed


def film(
    episode: Episode, folder: Path, cameras: Sequence[str] = CAMERAS[:2], fault: str = "", other: Episode | None = None
) -> Episode:
    """A copy of an episode, with videos. The fault `other_footage` takes its pictures from the episode `other`."""
    random = _random(episode.id)
    camera = cameras[int(random.integers(len(cameras)))]
    clips = draw(episode, cameras)
    others = draw(other, [camera])[camera] if other and fault == "other_footage" else None
    videos = record(clips, FPS, folder / episode.id, fault, camera, random, others)
    tags = {"camera_fault": fault, "faulty_camera": camera if fault else ""}
    return replace(episode, videos=videos, tags=episode.tags | tags)


def draw(episode: Episode, cameras: Sequence[str]) -> Clips:
    """Each camera's frames. Every robot id has its cameras mounted, and its table lit, a little differently."""
    angles, random, rig = _link_angles(episode), _random(f"noise {episode.id}"), _random(episode.robot_id)
    mount, light = rig.integers(-3, 4, 2) * _FINE, int(rig.integers(-15, 15))
    noise = light + random.integers(-3, 4, (7, HEIGHT, WIDTH, 1), np.int16)
    clips, missed = {}, episode.tags.get("defect") == MISSED
    for camera in cameras:
        rest = (-2.4, 0.7, 0.6) if camera == "side" else (-1.7, -0.3, 0.5)
        turns = np.cumsum(angles + rest, axis=1)
        links = np.stack([np.sin(turns), np.cos(turns)], axis=2) * _LINKS[:, None]
        joints = np.cumsum(np.insert(links, 0, (HEIGHT - 8, WIDTH / 2), axis=1), axis=1)
        table = _table(camera)
        if camera == "wrist":
            frames = _from_wrist(table, joints[:, -1])
        else:
            frames = _from_stand(_crop(table, mount), joints, missed)
        frames += noise[np.arange(len(frames)) % len(noise)]
        clips[camera] = frames.clip(0, 255).astype(np.uint8)
    return clips


def _random(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode(errors="replace")))


def _link_angles(episode: Episode) -> Array:
    """For each frame, how far each of the three drawn links has turned. Every joint turns one of them."""
    time = np.maximum.accumulate(episode.time - episode.time[0])
    if time[-1] > _LONGEST_S:
        raise FleetsiftError(
            f"cameras: an episode of {time[-1]:.0f} s is longer than the {_LONGEST_S} s that are drawn"
        )
    values, taken = episode.series[JOINTS].values, np.arange(round(time[-1] * FPS) + 1) / FPS
    moved = np.column_stack([np.interp(taken, time, np.nan_to_num(column - column[0])) for column in values.T])
    columns = np.arange(moved.shape[1])
    return np.asarray(moved @ ((columns[:, None] % 3 == np.arange(3)) * 0.35 ** (columns[:, None] // 3)))


@lru_cache(len(CAMERAS))
def _table(camera: str) -> Array:
    """Overlapping patches of muted colours, the same for every rig."""
    random, size = _random(camera), (np.array([HEIGHT, WIDTH]) + 2 * _MARGIN) * _FINE
    table = np.full((*size, 3), 120, np.int16)
    for side in np.geomspace(90, 8, 160) * _FINE:
        top, left = (random.random(2) * size - side / 2).clip(0).astype(int)
        height, width = (side * random.uniform(0.5, 1, 2)).astype(int)
        table[top : top + height, left : left + width] = random.integers(50, 190) + random.integers(-20, 20, 3)
    for axis in (0, 1):  # A pixel takes in all the table that it covers.
        table[:] = np.mean([np.roll(table, step, axis) for step in range(_FINE)], axis=0)
    return table


def _crop(table: Array, offset: Array) -> Array:
    top, left = np.clip(offset + _MARGIN * _FINE, 0, 2 * _MARGIN * _FINE - 1).astype(int)
    return table[top : top + HEIGHT * _FINE : _FINE, left : left + WIDTH * _FINE : _FINE]


def _from_wrist(table: Array, tool: Array) -> Array:
    frames = np.array([_crop(table, offset) for offset in (tool - tool[0]) * _FINE])
    frames[:, -14:, 40:48] = frames[:, -14:, -48:-40] = 25  # The fingers.
    return frames


def _from_stand(background: Array, joints: Array, missed: bool) -> Array:
    """The object lies half way along the tool's path, and goes with the tool from there unless it is missed."""
    frames, tool = np.repeat(background[None], len(joints), axis=0), joints[:, -1]
    covered = np.cumsum(np.linalg.norm(np.diff(tool, axis=0, prepend=tool[:1]), axis=1))
    grasp = np.searchsorted(covered, covered[-1] / 2)
    carried = tool[np.arange(len(tool)).clip(grasp, grasp if missed else None)]
    along = np.linspace(0, 1, 7, endpoint=False)[:, None, None, None]
    for centres in (joints[:, :-1] + along * np.diff(joints, axis=1)).transpose(0, 2, 1, 3).reshape(-1, len(tool), 2):
        _paint_discs(frames, centres, (235, 235, 225))
    _paint_discs(frames, carried, (220, 30, 30))
    return frames


def _paint_discs(frames: Array, centres: Array, colour: tuple[int, int, int], radius: int = 4) -> None:
    """One disc with a soft edge in each frame."""
    centres = centres.clip(radius + 1, (HEIGHT - radius - 2, WIDTH - radius - 2))
    rows, columns = (centres.round().astype(int)[..., None] + np.arange(-radius - 1, radius + 2)).transpose(1, 0, 2)
    distance = np.hypot((rows - centres[:, :1])[:, :, None], (columns - centres[:, 1:])[:, None])
    patch = np.arange(len(frames))[:, None, None], rows[:, :, None], columns[:, None]
    cover = (radius + 0.5 - distance).clip(0, 1)[..., None].astype(np.float32)
    frames[patch] += (cover * (np.array(colour, np.int16) - frames[patch])).astype(np.int16)
