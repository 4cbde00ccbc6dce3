"""Kinematics and inverse dynamics over many frames. Within the scorer, arrays have a row per joint."""

from fleetsift_client.episode import Array
from fleetsift_scorer.chain import Chain
from fleetsift_scorer.kernel.layout import BLOCK, BLOCK_ROWS
from fleetsift_scorer.kernel.runtime import run
from fleetsift_scorer.scratch import scratch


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
