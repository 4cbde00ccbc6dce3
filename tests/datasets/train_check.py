"""Trains ACT for a few steps on the CPU, with lerobot's own trainer, on a dataset that `fleetsift curate` wrote.

python -m tests.datasets.train_check
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

from tests.datasets.real_lerobot import LeRobot
from tests.datasets.samples import reach
from tools import lerobot_env

_SMALL_ACT = {"chunk_size": 10, "n_action_steps": 10, "dim_model": 64, "dim_feedforward": 128, "n_encoder_layers": 1}
_STEPS = 30


def train(lerobot, dataset, out):
    """The loss at each step."""
    policy = _SMALL_ACT | {"type": "act", "device": "cpu", "push_to_hub": "false", "optimizer_lr": 1e-3}
    options = {f"policy.{name}": value for name, value in policy.items()}
    options |= {"policy.pretrained_backbone_weights": "null", "output_dir": out, "save_checkpoint": "false"}
    options |= {"dataset.repo_id": "local/curated", "dataset.root": dataset, "dataset.video_backend": "pyav"}
    options |= {"steps": _STEPS, "batch_size": 8, "num_workers": 0, "log_freq": 1}
    log = lerobot.run("-m", "lerobot.scripts.lerobot_train", *(f"--{name}={value}" for name, value in options.items()))
    return [float(loss) for loss in re.findall(r" loss:(\S+)", log)]


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lerobot = LeRobot(lerobot_env.CURRENT, folder)
        lerobot.record([reach(number) for number in range(10)], ("top", "wrist"), folder / "recorded")
        curate = [sys.executable, "-m", "fleetsift", "curate", folder / "recorded", "--out", folder / "curated"]
        subprocess.run(curate, check=True)
        losses = train(lerobot, folder / "curated" / "dataset", folder / "training")
    first, last = mean(losses[:5]), mean(losses[-5:])
    print(f"ACT on simulated episodes: the loss went from {first:.2f} to {last:.2f} in {len(losses)} steps")
    if not (len(losses) == _STEPS and last < first):
        sys.exit("The policy did not learn")


if __name__ == "__main__":
    main()
