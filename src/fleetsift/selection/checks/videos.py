"""The stored camera features as arrays with an entry per video, for the checks that compare cameras."""

import base64
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from fleetsift.analysers.cameras.analyser import BLANK_EDGES, Cameras
from fleetsift.analysers.cameras.features import FIXED, SIZES, UNKNOWN, ZERO, CameraStats
from fleetsift.model import columns
from fleetsift.selection.findings import Finding, flagged, invalid
from fleetsift.selection.index import ScoreIndex
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask
from fleetsift_client.episode import Array

FEWEST = 4
"""How many episodes must have a camera before anything counts as usual for it."""
_FIELDS = len(CameraStats._fields)
_BLOCK = 8192


@dataclass(frozen=True, eq=False)
class Videos:
    """An entry for each camera of each episode."""

    episodes: ScoreIndex
    name: Any
    """An array of texts."""
    position: Ints
    """Which of its episode's cameras it is."""
    peers: Ints
    """Groups the videos of one camera in one cohort."""
    numbers: Floats
    """The fields of CameraStats."""

    @classmethod
    def of(cls, episodes: ScoreIndex) -> "Videos | None":
        """None if there are none."""
        if "camera_stats" not in episodes.table.column_names or episodes.equals("camera_names", "").all():
            return None
        episodes = analysed(episodes)
        if (stats := episodes.vectors("camera_stats")).shape[1] < _FIELDS:
            return None
        stats = stats[:, : stats.shape[1] // _FIELDS * _FIELDS].reshape(len(episodes), -1, _FIELDS)
        layout, texts = columns.encode(episodes.text("camera_names"))
        names = np.array([_names(text, stats.shape[1]) for text in texts.to_pylist()], object)
        episode, position = np.nonzero((names != "")[layout] & ~np.isnan(stats[..., -1]))
        camera = np.unique(names, return_inverse=True)[1].reshape(names.shape)[layout[episode], position]
        peers = groups.combine(episodes.cohort[episode], camera)
        found = cls(episodes[episode], names[layout[episode], position], position, peers, stats[episode, position])
        return found if len(episode) else None

    def __getitem__(self, field: str) -> Floats:
        """A field of CameraStats, with NaN where it is not known."""
        values = self.numbers[:, CameraStats._fields.index(field)]
        return values if field == "lag_s" else np.where(values == UNKNOWN, np.nan, values)

    def arrays(self, column: str) -> Array:
        """A row of bytes for each video, from one of the columns in SIZES. It is all ZERO where nothing is stored."""
        size = SIZES[column]
        arrays, length = np.full((len(self.name), size), ZERO, np.uint8), size * 4 // 3
        for block in blocks(np.arange(len(arrays))):
            texts, starts = self.episodes[block].text(column).to_pylist(), (self.position[block] * length).tolist()
            parts = [text[start : start + length] for text, start in zip(texts, starts, strict=True)]
            whole = np.array([len(part) == length for part in parts], bool)
            with suppress(ValueError):  # The table was edited by hand.
                data = np.frombuffer(base64.b64decode("".join(compress(parts, whole))), np.uint8)
                arrays[block[whole]] = data.reshape(whole.sum(), size)
        return arrays

    def usual(self, values: Floats, share: float = 0.5) -> Floats:
        """A quantile among each video's peers, or NaN where they are too few."""
        enough = groups.count(self.peers, ~np.isnan(values)) >= FEWEST
        return np.where(enough, groups.quantile(values, self.peers, share), np.nan)

    @cached_property
    def is_fixed(self) -> Mask:
        """Whether the camera usually stands still, as opposed to riding on the arm."""
        return self.usual(self["steadiness"]) > FIXED

    @cached_property
    def is_blank(self) -> Mask:
        return self["edges"] < BLANK_EDGES

    def report(self, which: Mask, clear: Mask | bool, code: str, text: str, *values: Any, advice: str) -> list[Finding]:
        """Makes the `clear` cases among `which` invalid, and flags the others."""
        faulty = np.flatnonzero(which & clear)
        first = np.zeros(len(which), bool)  # An invalid episode has one reason, so it names only its first camera.
        first[faulty[np.unique(self.episodes.row[faulty], return_index=True)[1]]] = True
        return [
            make(self.episodes, chosen, code, f"The camera {{}} {text}.", self.name, *values, advice=advice)
            for make, chosen in ((invalid, first), (flagged, which & ~np.asarray(clear)))
            if chosen.any()
        ]


def analysed(episodes: ScoreIndex) -> ScoreIndex:
    """Those that this version of the analyser has seen, whether or not they have a video."""
    return episodes[episodes.equals("cameras_version", Cameras.version)]


def blocks(indices: Ints) -> list[Ints]:
    """Cuts a list of videos into parts, since the arrays of a million videos would take gigabytes as floats."""
    return np.array_split(indices, len(indices) // _BLOCK + 1)


def unit(rows: Array) -> Floats:
    """Scaled to a length of 1, so that the product of two rows is the cosine of the angle between them."""
    return np.asarray(rows / np.maximum(np.sqrt(np.einsum("...i,...i", rows, rows))[..., None], 1e-9))


def signed(arrays: Array) -> Floats:
    """Stored arrays that have signs, as `unit` rows."""
    return unit(arrays - np.float32(ZERO))


def _names(text: str, count: int) -> list[str]:
    """The names in a JSON list, padded with empty ones. A table that was edited by hand may hold anything."""
    try:
        names = [str(name) for name in json.loads(text)]
    except (ValueError, TypeError):
        names = []
    return (names + [""] * count)[:count]
