"""Compares each camera with the same camera in the cohort's other episodes. docs/cameras.md gives the rules."""

from collections.abc import Iterator

import numpy as np

from fleetsift.analysers.cameras.analyser import BLANK_EDGES, CHECK_CABLE, CHECK_CLOCK, CHECK_LENS
from fleetsift.analysers.cameras.features import FOLLOWS, REPEATED
from fleetsift.selection.checks import camera_views
from fleetsift.selection.checks.camera_copies import CHECK_FILE
from fleetsift.selection.checks.videos import Videos, analysed
from fleetsift.selection.findings import Finding, Note, invalid, note
from fleetsift.selection.index import ScoreIndex
from fleetsift.util import groups
from fleetsift.util.groups import Floats

_UNRELATED = 0.53
"""A video that follows the arm better than this is the episode's own, however much better its peers follow."""
_LAG_S, _CLEAR_LAG_S = 0.17, 0.45
"""A lag above the first is worth a look, and one above the second spoils the episode."""
_CHECK_FOCUS = "Focus the camera and clean its lens."


def check(episodes: ScoreIndex, failed: ScoreIndex) -> Iterator[Finding | Note]:
    if (videos := Videos.of(episodes)) is None:
        return
    yield from _missing(analysed(episodes), videos)
    for each in (_blank, _frozen, camera_views.check, _odd_size, _blurred, _out_of_step, _unrelated, _repeating):
        yield from each(videos)


def _missing(episodes: ScoreIndex, videos: Videos) -> Iterator[Finding]:
    """An export keeps a camera that most episodes have, and so cannot take those that lack it."""
    having, of = groups.count(videos.peers), np.bincount(episodes.cohort)[videos.episodes.cohort]
    expected = (2 * having > of) & (having < of)
    cameras = np.unique(groups.first(videos.peers)[expected])
    needed = np.bincount(videos.episodes.cohort[cameras], minlength=episodes.cohort.max() + 1)
    held = np.bincount(videos.episodes.row[expected], minlength=len(episodes.table))
    episodes = episodes[held[episodes.row] < needed[episodes.cohort]]  # Few, so that each camera below costs little.
    theirs = np.flatnonzero(np.isin(videos.episodes.row, episodes.row))
    for at in cameras:
        lacks = episodes.cohort == videos.episodes.cohort[at]
        lacks &= ~np.isin(episodes.row, videos.episodes.row[theirs[videos.peers[theirs] == videos.peers[at]]])
        detail = f"The camera {{}} is missing throughout, and {having[at]} of the {of[at]} episodes have it."
        names = np.full(lacks.sum(), videos.name[at], object)
        yield invalid(episodes, lacks, "camera_missing", detail, names, advice=CHECK_CABLE)


def _odd_size(videos: Videos) -> Iterator[Finding]:
    """A dataset has one picture size for each camera."""
    size = np.nan_to_num(videos["width"] * 2**16 + videos["height"]).astype(np.intp)
    sharing = groups.count(groups.combine(videos.peers, size))
    usual = groups.quantile(sharing * 2.0**32 + size, videos.peers, 1).astype(np.intp) % 2**32
    odd, sides = (size != usual) & (size > 0) & (usual > 0), (*np.divmod(size, 2**16), *np.divmod(usual, 2**16))
    turned = sides[0] * 2**16 + sides[1] == sides[3] * 2**16 + sides[2]
    text, advice = "has pictures of {}x{} throughout, where most are {}x{}", "Set the camera up as for the others."
    yield from videos.report(odd & turned, True, "camera_turned", f"is on its side: it {text}", *sides, advice=advice)
    yield from videos.report(odd & ~turned, True, "camera_size", text, *sides, advice=advice)


def _blank(videos: Videos) -> Iterator[Finding | Note]:
    """A camera that is blank in nearly all episodes may be a placeholder, so those are only flagged by the analyser."""
    blank = videos.is_blank
    blanks, count = groups.count(videos.peers, blank), groups.count(videos.peers)
    is_exception = (blanks <= 0.75 * count) & (groups.quantile(videos["edges"], videos.peers, 0.8) > 2 * BLANK_EDGES)
    text = "is black or covered throughout, from 0 s on, and shows a picture in the other episodes"
    yield from videos.report(blank & is_exception, True, "camera_blackout", text, advice=CHECK_LENS)
    for at in np.unique(groups.first(videos.peers)[blanks > 0.75 * count]):
        text = f"the camera {videos.name[at]} is black or blank in {blanks[at]} of {count[at]} episodes"
        yield note(videos.episodes[np.array([at])], f"{text}; --drop leaves it out of a dataset.")


def _frozen(videos: Videos) -> Iterator[Finding]:
    """A picture that stays the same, where the same camera sees the arm move in the other episodes."""
    share = np.where(videos.is_blank, np.nan, videos["still_share"])
    starts_late = (videos["still_s"] == 0) & (videos["lag_s"] > _LAG_S) & (videos["follows"] > 0.6)
    still = (share > 0.2) & (share > 3 * videos.usual(share, 0.6) + 0.1) & ~starts_late
    # Sensor noise shows that a camera is running, but compression can add as much to a repeated picture.
    repeated = videos["still_flicker"] < REPEATED
    frozen = repeated | ~videos.is_fixed
    text = "shows one picture from {} s on, through {}% of the arm's motion, which it sees in the other episodes"
    values = (videos["still_s"].round(1), (100 * share).round())
    always_moves = ~videos.is_fixed & (videos.usual(share, 0.8) < 0.2)
    clear = ((share > 0.9) & repeated) | ((share > 0.4) & always_moves)
    yield from videos.report(
        still & frozen, clear, "camera_frozen", f"is frozen: it {text}", *values, advice=CHECK_CABLE
    )
    advice = "Check that the camera runs, and points at the work."
    yield from videos.report(still & ~frozen, False, "camera_still", text, *values, advice=advice)


def _blurred(videos: Videos) -> Iterator[Finding]:
    """Far less sharp than its peers, or blurred by any standard, or blurred for part of the time."""
    sharpness, least = videos["sharpness"], videos["least_sharpness"]
    usual = videos.usual(sharpness)
    blurred = (sharpness < 0.6 * usual) & (sharpness < 0.35)
    text = "is blurred throughout, from 0 s on: its sharpness is {}, where {} is usual"
    clear = sharpness < np.minimum(0.35 * usual, 0.2)
    yield from videos.report(blurred, clear, "camera_blurred", text, sharpness, usual, advice=_CHECK_FOCUS)
    by_itself = ~blurred & (sharpness < 0.1)
    text = "is blurred throughout, from 0 s on: its sharpness is {} of 1"
    yield from videos.report(by_itself, False, "camera_blurred", text, sharpness, advice=_CHECK_FOCUS)
    in_part = ~blurred & ~by_itself & (least < np.minimum(0.5 * videos.usual(least, 0.25), 0.25))
    text, values = "is blurred from {} s on: its sharpness falls to {}", (videos["least_sharp_s"].round(1), least)
    yield from videos.report(in_part, False, "camera_blurred", text, *values, advice=_CHECK_FOCUS)


def _out_of_step(videos: Videos) -> Iterator[Finding]:
    """Every camera lags a little, so a video is timed against its peers as well as against the joints."""
    follows, margin = _follows(videos), videos["lag_margin"]
    lag_s = np.where(follows > np.fmax(FOLLOWS, 0.75 * videos.usual(follows)), videos["lag_s"], np.nan)
    off_s = np.abs(lag_s - videos.usual(lag_s))
    spread_s = videos.usual(off_s, 0.7)
    is_real = margin > np.minimum(0.1, (1 - follows) / 2)  # In a close match, a small margin says as much.
    unlike_peers = (off_s > np.maximum(_LAG_S, 2.5 * spread_s)) & (np.abs(lag_s) > _LAG_S) & is_real
    by_itself = (np.abs(lag_s) > _CLEAR_LAG_S) & (margin > 0.25) & (follows > 0.6)
    clear = unlike_peers & by_itself & (off_s > _CLEAR_LAG_S) & (spread_s < _LAG_S)
    text = "is out of step throughout: it shows the motion about {} s {} the joints do"
    values = (np.abs(lag_s).round(1), np.where(lag_s > 0, "after", "before"))
    yield from videos.report(unlike_peers | by_itself, clear, "camera_out_of_step", text, *values, advice=CHECK_CLOCK)


def _unrelated(videos: Videos) -> Iterator[Finding]:
    """A video that matches its episode's motion at no lag, where its peers match theirs."""
    follows = _follows(videos)
    usual = videos.usual(follows)
    least = np.minimum(np.minimum(0.75 * usual, videos.usual(follows, 0.25) - 0.1), _UNRELATED)
    text = "may show another episode's footage: throughout, its match with the arm's motion is {}, not the usual {}"
    unrelated = (usual > 0.55) & (follows < least)
    yield from videos.report(unrelated, False, "camera_other_footage", text, follows, usual, advice=CHECK_FILE)


def _follows(videos: Videos) -> Floats:
    """NaN for a video that is blank or mostly still, which is another fault."""
    return np.where((videos["still_share"] < 0.6) & ~videos.is_blank, videos["follows"], np.nan)


def _repeating(videos: Videos) -> Iterator[Finding]:
    repeats = videos["repeats"]
    text = "lacks frames throughout: while the arm moves, {}% of them repeat the one before"
    often = repeats > videos.usual(repeats, 0.6) + 0.15
    yield from videos.report(often, False, "camera_repeats", text, (100 * repeats).round(), advice=CHECK_CABLE)
