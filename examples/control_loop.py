"""Records one demonstration from a control loop, sends it, and prints the gateway's feedback.

fleetsift serve &
python examples/control_loop.py SPOOL HOST:PORT
"""

import math
import os
import sys
import time

from fleetsift_client import Recorder, Remote, Uploader

JOINTS = [f"panda_joint{number}" for number in range(1, 8)]
RATE_HZ = 100
SECONDS = 2


def simulated_arm(progress: float) -> list[float]:
    """Stands in for your driver: a Panda that reaches out smoothly as `progress` goes from 0 to 1."""
    reach = (1 - math.cos(math.pi * progress)) / 2
    return [0.5 * reach, -0.6 + 0.6 * reach, 0.0, -2.2 + 0.4 * reach, 0.0, 1.6, 0.8]


def main(spool: str, address: str) -> None:
    recorder = Recorder(spool, robot="panda", joints=JOINTS, units={"joints": "rad"})
    # Leave the Uploader out where `fleetsift-client upload` runs as a daemon.
    with Uploader(spool, Remote(address, token=os.environ.get("FLEETSIFT_TOKEN", ""))):
        with recorder.episode("reach", operator="simulated") as episode:
            started = time.monotonic()
            while (elapsed := time.monotonic() - started) < SECONDS:
                episode.add(time=elapsed, joints=simulated_arm(elapsed / SECONDS))
                time.sleep(1 / RATE_HZ)
        print(episode.feedback(timeout_s=30) or "No answer yet. The episode is safe, and will be sent.")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
