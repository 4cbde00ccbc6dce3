"""Kinematics and inverse dynamics over many frames. Within the scorer, arrays have a row per joint."""

import numpy as np

from fleetsift_client.episode import Array
from fleetsift_scorer.chain import Chain
from fleetsift_scorer.kernel.layout import BLOCK, BLOCK_ROWS
from fleetsift_scorer.kernel.runtime import run
from fleetsift_scorer.profiles import Profile
from fleetsift_scorer.scratch import scratch


def tool_positions(profile: Profile, q_si: Array) -> Array:
    """[arms, frames, 3] in metres, each in its arm's base frame, from [frames, joints] in the profile's order."""
    rows = np.ascontiguousarray(np.transpose(q_si), np.float64)
    if rows.ndim != 2 or len(rows) != len(profile.joints):
        raise ValueError(f"{profile.name} needs the shape [frames, {len(profile.joints)}], not {np.shape(q_si)}")
    arms = np.split(rows, np.cumsum([len(arm.joints) for arm in profile.arms])[:-1])
    return np.stack([forward(*each)[0][:3].T.copy() for each in zip(profile.chains, arms, strict=True)])


def forward(chain: Chain, joints: Array) -> tuple[Array, Array]:
    """The tool's pose (x, y, z, then its three axes) and the manipulability, in scratch memory."""
    pose, manipulability = scratch("pose", 12, joints.shape[1]), scratch("manipulability", joints.shape[1])
    run("kinematics.forward", chain.links, joints, _blocks(chain), pose, manipulability)
    return pose, manipulability


def inverse_dynamics(chain: Chain, joints: Array, speeds: Array, accelerations: Array) -> Array:
    """The torque of each turning joint and the force of each sliding one, in scratch memory."""
    torques = scratch("torques", *joints.shape)
    run("dynamics.inverse", chain.links, chain.gravity, joints, speeds, accelerations, _blocks(chain), torques)
    return torques


def _blocks(chain: Chain) -> Array:
    return scratch("blocks", len(chain.links), BLOCK_ROWS * BLOCK)
