"""Was the task done? Compares each episode's grasps, objects and final scene with its peers'. See docs/outcome.md."""

from collections.abc import Iterator

import numpy as np

from fleetsift.model import columns
from fleetsift.selection.checks.outcome.gripper import gripper_signs, stalled
from fleetsift.selection.checks.outcome.places import Objects, Places
from fleetsift.selection.checks.outcome.scenes import Scenes
from fleetsift.selection.checks.peers import Peers, Sign
from fleetsift.selection.findings import Finding, flagged, rejected
from fleetsift.selection.index import ScoreIndex
from fleetsift.util.groups import Mask


def check(episodes: ScoreIndex, failed: ScoreIndex) -> Iterator[Finding]:
    """An episode is rejected on one clear sign, or where the gripper and something else agree. Other signs flag it.

    It is only flagged if a person marked it as done, or a camera shows that a grasp which looks empty did its job.
    It is left alone if its objects ended as usual.
    """
    if "outcome_layout" not in episodes.table.column_names or not len(episodes):
        return
    peers = Peers.of(episodes, "outcome_layout")
    if not len(peers.group):
        return
    with np.errstate(all="ignore"):
        objects, places, scenes = Objects(peers), Places(peers), Scenes(peers)
        of_gripper, of_places = list(gripper_signs(peers, places)), list(places.odd_places())
        of_result = [*objects.signs(), _scene_sign(peers, places, scenes), places.other_task()]
        looks_empty = np.any([sign.seen for sign in of_gripper if sign.reason == "missed_grasp"], axis=0)
        excused = _marked_as_done(peers) | scenes.show_success(looks_empty, places)
    signs, agreed = [*of_gripper, *of_result, *of_places], _any(of_gripper) & _any(of_result)
    decisive = [sign.seen & (sign.clear | agreed) & ~excused for sign in signs]
    fails, suspect = np.any(decisive, axis=0), ~objects.arrived()
    for sign, decides in zip(signs, decisive, strict=True):
        for make, which in ((rejected, suspect & decides), (flagged, suspect & ~fails & sign.seen)):
            if which.any():
                yield make(
                    peers.episodes, which, sign.reason, sign.template, *sign.values_of(which), advice=sign.advice
                )


def _scene_sign(peers: Peers, places: Places, scenes: Scenes) -> Sign:
    """It is not clear if the arm ends in an unusual pose, which changes the picture too, or if it held something."""
    clear = scenes.clearly_unchanged
    if clear.any():
        clear = clear & places.ended_as_usual() & ~stalled(peers)
    sentence = "The camera {} shows no change by the end, in a part of the scene that similar episodes change."
    cameras = scenes.unchanged_in
    return Sign(cameras != "", clear, "scene_unchanged", sentence, (cameras,), "Check that the task was done.")


def _marked_as_done(peers: Peers) -> Mask:
    """Where nearly every episode is marked a success, the recorder sets the mark, and it says nothing."""
    marked = columns.mask(peers.episodes.column("success"))
    return marked & (peers.share(marked, np.ones_like(marked)) < 0.9)


def _any(signs: list[Sign]) -> Mask:
    return np.asarray(np.any([sign.seen & sign.confirms for sign in signs], axis=0))
