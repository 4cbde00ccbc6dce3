"""Remarks on a whole dataset. Their words hold no counts, so that one which several cohorts share is shown once."""

from collections.abc import Iterator

import numpy as np

from fleetsift.analysers.commands import records
from fleetsift.selection.checks.commands.channels import SMALLEST_COHORT, Channels
from fleetsift.selection.findings import Note
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Mask
from fleetsift.util.plural import first_few

_COPIES = (
    "The action only copies the same row's state. A policy trained on it learns to stay where it is:"
    " record the commands that were sent, or train on the next row's state."
)
_ZEROS = "Most episodes' commands for the arm are all zero. A policy trained on them learns nothing of the task."
_MOST_NAMES = 8


def notes(channels: Channels, sound: Mask) -> Iterator[Note]:
    """`sound` marks the episodes that stay in the dataset."""
    cohorts = np.unique(channels.peers.group, return_index=True)[1]
    texts = {
        _COPIES: (channels.usual_kind == records.COPY)[cohorts],
        _ZEROS: (channels.share(channels.is_zero) > 0.5)[cohorts] & bool(channels.layout.action),
    }
    if sound.sum() >= SMALLEST_COHORT and (text := _flat_statistics(channels, sound)):
        texts[text] = np.ones(len(cohorts), bool)
    for text, holds in texts.items():
        yield from (Note(row, text) for row in channels.episodes.row[cohorts[holds]].tolist())


def _flat_statistics(channels: Channels, sound: Mask) -> str:
    """Trainers divide by a column's standard deviation, its range, or the distance from its q01 to its q99.

    They take these over the whole dataset, so this looks at all the cohorts that have these columns.
    """
    episodes = channels.episodes[sound]
    resting, rows = episodes.vectors("resting_channels"), episodes.numbers("command_rows")
    resting = resting.reshape(len(rows), resting.shape[1] // 4, 4)
    episode, slot = np.nonzero(~np.isnan(resting[:, :, 0]))
    found, weights = resting[episode, slot], rows[episode] / rows.sum()
    layout = channels.layout
    outside = np.array(
        [
            _share_outside(found[found[:, 0] == column], weights[found[:, 0] == column])
            for column in range(len(layout.action) + len(layout.state))
        ]
    )
    names = np.array([*layout.action, *layout.state], object)
    nearly = dict.fromkeys(names[(outside >= groups.ROUNDING) & (outside < 0.01)])
    constant = dict.fromkeys(name for name in names[outside < groups.ROUNDING] if name not in nearly)
    parts = [
        f"{label} {first_few(list(flat), _MOST_NAMES)}"
        for label, flat in (("never changing:", constant), ("q01 equal to q99:", nearly))
        if flat
    ]
    if not parts:
        return ""
    return (
        f"Some columns have flat statistics ({'; '.join(parts)}). Normalising them divides by nearly zero:"
        " leave them out of training, or put a floor under the divisor."
    )


def _share_outside(resting: Floats, weights: Floats) -> float:
    """The share of all rows below a column's usual resting value, or that above it if larger.

    `resting` has a `records.RESTING` for each episode that has one. All rows of the others count on both sides.
    """
    _, value, below, above = resting.T
    there = value == groups.middle(value)
    return float(1 - weights[there].sum() + max(below[there] @ weights[there], above[there] @ weights[there]))
