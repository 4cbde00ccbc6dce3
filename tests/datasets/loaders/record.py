"""Run in the lerobot 0.6.1 environment: `record.py IN.pickle ROOT` records episodes with lerobot's own writer."""

import pickle
import sys
from pathlib import Path

from lerobot.datasets.lerobot_dataset import LeRobotDataset

if __name__ == "__main__":
    settings, episodes = pickle.loads(Path(sys.argv[1]).read_bytes())
    dataset = LeRobotDataset.create("local/recorded", root=sys.argv[2], video_backend="pyav", **settings)
    for frames in episodes:
        for frame in frames:
            dataset.add_frame(frame)
        dataset.save_episode(parallel_encoding=False)
    dataset.finalize()
