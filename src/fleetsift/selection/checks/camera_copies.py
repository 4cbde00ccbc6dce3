"""Finds a video that came with two episodes, even if it was encoded anew, and says whose it is.

Two videos are *twins* if their fingerprints are far closer to each other than to any of their other peers'.
"""

from collections.abc import Iterator

import numpy as np

from fleetsift.analysers.cameras.features import FOLLOWS
from fleetsift.selection.checks.videos import Videos, signed
from fleetsift.selection.findings import Finding
from fleetsift.selection.index import ScoreIndex
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask
from fleetsift_client.episode import Array

CHECK_FILE = "Check that each episode is sent with its own video."
_SAME, _NEAR = 0.002, 0.06
"""Distances between fingerprints of length 1: the most that rounding gives, and the most that encoding does."""
_OF_USUAL, _OF_NEIGHBOUR, _NEIGHBOUR = 0.22, 0.35, 4
"""A twin is within these shares of the usual distance to a nearest peer, and of the distance to the fourth nearest."""
_LIKE_ROUTE = 0.15
"""Routes are alike if they differ by under this share of what is usual. Then so may the videos be, as with a script."""
_FITS_BETTER = 0.15
_MOST_AT_ONCE = 256


def check(passed: ScoreIndex, episodes: ScoreIndex, dropped: Mask) -> Iterator[Finding]:
    """Looks at all `episodes`, and not only those that have `passed` so far.

    Borrowed footage often has the wrong length, and so is invalid already. Such an episode keeps its reason, and gets
    a flag that names the cause.
    """
    if (videos := Videos.of(episodes)) is None:
        return
    own, twin = _twins(videos, ~dropped[videos.episodes.row])
    fit = np.nan_to_num(videos["follows"] - videos["lag_margin"]) - np.minimum(videos["length_error_s"], 1)
    twins_fit, copies = np.full(len(fit), np.nan), np.bincount(own, minlength=len(fit))
    np.fmax.at(twins_fit, own, fit[twin])
    borrowed, unsure = twins_fit > fit + _FITS_BETTER, np.abs(twins_fit - fit) <= _FITS_BETTER
    # A video that most episodes share may be a placeholder, and must not cost them all.
    clear = (twins_fit > FOLLOWS) & (2 * copies < groups.count(videos.peers)) & np.isin(videos.episodes.row, passed.row)
    text = "shows another episode's footage throughout: it also came with an episode whose motion fits it better"
    yield from videos.report(borrowed, clear, "camera_other_footage", text, advice=CHECK_FILE)
    text = "may show another episode's footage throughout: it came with two episodes, and fits the motion of both"
    yield from videos.report(unsure, False, "camera_other_footage", text, advice=CHECK_FILE)


def _twins(videos: Videos, among: Mask) -> Ints:
    """Two rows of indices, with each pair of twins in both orders."""
    fingerprints, routes = videos.arrays("camera_fingerprints"), videos.episodes.vectors("route", np.float32)
    lively = (videos["still_share"] < 0.9) & ~videos.is_blank & (np.ptp(fingerprints, axis=1) > 0)
    found = [np.zeros((2, 0), np.intp)]
    for peers in groups.members(videos.peers, lively & among):
        pairs = np.hstack([bunch[_close_pairs(signed(fingerprints[bunch]))] for bunch in _bunches(peers, fingerprints)])
        if pairs.size and routes.size:
            usual = groups.middle(np.linalg.norm(routes[peers] - routes[np.roll(peers, 1)], axis=1))
            pairs = pairs[:, ~(np.linalg.norm(routes[pairs[0]] - routes[pairs[1]], axis=1) <= _LIKE_ROUTE * usual)]
        found.append(pairs)
    return np.hstack(found)


def _bunches(members: Ints, fingerprints: Array) -> Iterator[Ints]:
    """Splits the videos into small bunches of similar ones, as a k-d tree does, so that few pairs need comparing.

    Equal fingerprints stay together, unless there are too many. Twins that differ a little are seldom parted.
    """
    if len(members) <= _MOST_AT_ONCE:
        yield members
        return
    widest = np.argmax(fingerprints[members[:: len(members) // _MOST_AT_ONCE]].std(axis=0))
    values = fingerprints[members, widest]
    order = np.argsort(values, kind="stable")
    middle = int(np.searchsorted(values[order], values[order[len(order) // 2]]))
    for half in np.split(members[order], [max(middle, len(order) // 4)]):
        yield from _bunches(half, fingerprints)


def _close_pairs(fingerprints: Floats) -> Ints:
    """As `_twins`, by the fingerprints alone."""
    likeness = fingerprints @ fingerprints.T
    np.fill_diagonal(likeness, -1)
    nearest, close = _distances(likeness.max(axis=1)), np.zeros(likeness.shape, bool)
    distances = _distances(likeness[near := nearest < _NEAR])
    rank = max(min(_NEIGHBOUR, len(fingerprints) - 1) - 1, 0)
    most = np.minimum(_OF_USUAL * groups.middle(nearest), _OF_NEIGHBOUR * np.partition(distances, rank)[:, rank])
    close[near] = distances < np.clip(most, _SAME, _NEAR)[:, None]
    return np.array(np.nonzero(close | close.T))


def _distances(likeness: Floats) -> Floats:
    """Between rows of length 1, from their product."""
    return np.sqrt(np.maximum(2 - 2 * likeness, 0))
