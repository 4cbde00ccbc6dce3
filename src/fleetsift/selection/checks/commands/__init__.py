"""Are the commands sound? Compares each episode's action, and each rig, with its peers. See docs/commands.md."""

from collections.abc import Iterator

import numpy as np

from fleetsift.analysers.commands.analyser import Commands, Layout
from fleetsift.selection.checks.commands.actions import action_signs, empty_channels
from fleetsift.selection.checks.commands.calibration import shifted_calibration
from fleetsift.selection.checks.commands.channels import Channels
from fleetsift.selection.checks.commands.notes import notes
from fleetsift.selection.checks.commands.timing import lagging_session, slow_loop
from fleetsift.selection.checks.peers import Sign
from fleetsift.selection.checks.sessions import Sessions
from fleetsift.selection.findings import Finding, Note, flagged, invalid
from fleetsift.selection.index import ScoreIndex


def check(episodes: ScoreIndex, failed: ScoreIndex) -> Iterator[Finding | Note]:
    """Only episodes that have the same columns and units are compared."""
    if "command_layout" not in episodes.table.column_names:
        return
    for alike in episodes.split(episodes.codes("command_layout")):
        if (layout := alike[np.arange(1)].text("command_layout")[0].as_py()).count(";") >= 2:
            with np.errstate(all="ignore"):
                found = list(_check_alike(Channels(alike, Layout.parse(layout))))
            yield from found


def _signs(channels: Channels) -> Iterator[Sign]:
    """The most specific first."""
    sessions = Sessions(channels.peers)
    yield empty_channels(channels)
    if channels.layout.action:
        yield from action_signs(channels, sessions)
        yield lagging_session(channels, sessions)
        yield from slow_loop(channels, sessions)
    yield from shifted_calibration(channels, sessions)


def _check_alike(channels: Channels) -> Iterator[Finding | Note]:
    """One fault shows in several ways, so an episode is given only the first clear sign, or else the first sign."""
    signs = list(_signs(channels))
    faulty = np.any([sign.seen & sign.clear for sign in signs], axis=0)
    yield from notes(channels, ~faulty)
    named = np.zeros(len(channels.episodes), bool)
    for sign in signs:
        for make, where in ((invalid, sign.clear), (flagged, ~faulty)):
            if (which := sign.seen & where & ~named).any():
                advice = Commands.problems[sign.reason].advice
                yield make(channels.episodes, which, sign.reason, sign.template, *sign.values_of(which), advice=advice)
                named |= which
