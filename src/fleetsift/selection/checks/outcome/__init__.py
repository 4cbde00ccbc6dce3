"""Was the task done? Compares each episode's grasps, objects and final scene with its peers'. See docs/outcome.md."""

from collections.abc import Iterator

import numpy as np

from fleetsift.model import columns
from fleetsift.selection.checks.outcome.gripper import gripper_signs
from fleetsift.selection.checks.outcome.places import Objects, Places
from fleetsift.selection.checks.outcome.scenes import unchanged_scenes
from fleetsift.selection.checks.peers import Peers, Sign
from fleetsift.selection.findings import Finding, flagged, rejected
from fleetsift.selection.index import ScoreIndex
from fleetsift.util.groups import Mask


def check(episodes: ScoreIndex, failed: ScoreIndex) -> Iterator[Finding]:
    """An episode is rejected on one clear sign, or where the gripper and something else agree. Other signs flag it."""
    if "outcome_layout" not in episodes.table.column_names or not len(episodes):
        return
    peers = Peers.of(episodes, "outcome_layout")
    if not len(peers.group):
        return
    with np.errstate(all="ignore"):
        objects, places = Objects(peers), Places(peers)
        of_gripper, of_places = list(gripper_signs(peers)), list(places.odd_places())
        of_result = [*objects.signs(), _scene_sign(peers, places), places.other_task()]
    signs, agreed = [*of_gripper, *of_result, *of_places], _any(of_gripper) & _any(of_result)
    yield from _findings(peers, signs, agreed, suspect=~objects.arrived())


def _findings(peers: Peers, signs: list[Sign], agreed: Mask, suspect: Mask) -> Iterator[Finding]:
    decisive = [sign.seen & (sign.clear | agreed) for sign in signs]
    fails = np.any(decisive, axis=0) & ~_marked_as_done(peers)
    for sign, decides in zip(signs, decisive, strict=True):
        for make, which in ((rejected, suspect & fails & decides), (flagged, suspect & ~fails & sign.seen)):
            if which.any():
                yield make(peers.episodes, which, sign.reason, sign.template, *sign.values, advice=sign.advice)


def _scene_sign(peers: Peers, places: Places) -> Sign:
    """Each rig is judged by itself, since its cameras stand where no other's do."""
    cameras, still = np.full(len(peers.episodes.table), "", object), np.zeros(len(peers.episodes.table), bool)
    if "scene_change" in peers.episodes.table.column_names:
        filmed = Peers.of(peers.episodes, "scene_cameras", "robot_id")
        cameras[filmed.episodes.row], still[filmed.episodes.row] = unchanged_scenes(filmed)
    cameras, still = cameras[peers.episodes.row], still[peers.episodes.row]
    sentence = "In the last picture of {}, what like episodes change looks as it did at the start."
    # An arm of a bright colour that ends in an unusual pose changes the picture too.
    clear = still & places.ended_as_usual() if still.any() else False
    return Sign(cameras != "", clear, "scene_unchanged", sentence, (cameras,), "Check that the task was done.")


def _marked_as_done(peers: Peers) -> Mask:
    """Where nearly every episode is marked a success, the recorder sets the mark, and it says nothing."""
    marked = columns.mask(peers.episodes.column("success"))
    return marked & (peers.share(marked, np.ones_like(marked)) < 0.9)


def _any(signs: list[Sign]) -> Mask:
    return np.asarray(np.any([sign.seen & sign.confirms for sign in signs], axis=0))
