"""Simulated recordings in each input format, written by the format's own library."""

import json
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from benchmarks.samples import JOINTS, RATE, motion


def write_tables(folder: Path, suffix: str) -> None:
    for seed in range(200):
        table = pa.table({"time": np.arange(2000) / 200, **dict(zip(JOINTS, motion(seed, 2000).T, strict=True))})
        (pyarrow.csv.write_csv if suffix == "csv" else pq.write_table)(table, folder / f"{seed}.{suffix}")


def write_lerobot(root: Path, episodes: int, version: str = "v3.0") -> None:
    """Episodes of 300 frames and 7 joints. As in lerobot's own files, each is a row group."""
    values = np.concatenate([motion(seed) for seed in range(episodes)], dtype=np.float32)
    state = pa.FixedSizeListArray.from_arrays(values.ravel(), 7)
    episode, frame = np.divmod(np.arange(len(state)), 300)
    columns = {"timestamp": (frame / RATE).astype(np.float32), "frame_index": frame, "episode_index": episode}
    columns |= {"index": np.arange(len(state)), "task_index": 0 * frame}
    data = pa.table({"observation.state": state, "action": state, **columns})
    rows = [{"episode_index": index, "length": 300, "tasks": ["reach"]} for index in range(episodes)]
    for folder in ("data/chunk-000", "meta/episodes/chunk-000"):
        (root / folder).mkdir(parents=True)
    if version == "v3.0":
        pq.write_table(data, root / "data/chunk-000/file-000.parquet", row_group_size=300)
        pq.write_table(pa.Table.from_pylist(rows), root / "meta/episodes/chunk-000/file-000.parquet")
        pq.write_table(pa.table({"task_index": [0], "task": ["reach"]}), root / "meta/tasks.parquet")
    else:
        (root / "meta/episodes.jsonl").write_text("\n".join(map(json.dumps, rows)))
        for index in range(episodes):
            pq.write_table(data.slice(300 * index, 300), root / f"data/chunk-000/episode_{index:06d}.parquet")
    features = {key: {"dtype": "float32", "shape": [7], "names": JOINTS} for key in ("observation.state", "action")}
    info = {"codebase_version": version, "robot_type": "panda", "fps": RATE, "features": features}
    (root / "meta/info.json").write_text(json.dumps(info))


def write_robomimic(folder: Path) -> None:
    with h5py.File(folder / "demos.hdf5", "w") as file:
        file.create_group("data").attrs["env_args"] = json.dumps({"env_kwargs": {"control_freq": RATE}})
        for seed in range(300):
            for key in ("actions", "states", "obs/robot0_joint_pos", "obs/robot0_joint_vel", "obs/object"):
                file[f"data/demo_{seed}/{key}"] = motion(seed)


def write_aloha(folder: Path) -> None:
    for seed in range(200):
        with h5py.File(folder / f"episode_{seed}.hdf5", "w") as file:
            for key in ("action", "observations/qpos", "observations/qvel", "observations/effort"):
                file[key] = np.tile(motion(seed, 1000), 2)


def write_bags(folder: Path, plugin: rosbag2.StoragePlugin | None) -> None:
    """ROS 1 bags, or with a plugin, ROS 2 bags."""
    store, kind = get_typestore(Stores.ROS2_HUMBLE if plugin else Stores.ROS1_NOETIC), "sensor_msgs/msg/JointState"
    state, header, stamp = (store.types[name] for name in (kind, "std_msgs/msg/Header", "builtin_interfaces/msg/Time"))
    serialize = store.serialize_cdr if plugin else store.serialize_ros1
    for seed in range(4):
        path = folder / (f"run{seed}" if plugin else f"run{seed}.bag")
        with rosbag2.Writer(path, version=9, storage_plugin=plugin) if plugin else rosbag1.Writer(path) as writer:
            link = writer.add_connection("/joint_states", kind, typestore=store)
            for row, joints in enumerate(motion(seed, 5000)):
                nanoseconds = 10**18 + row * 2_000_000
                head = header(*([] if plugin else [row]), stamp(*divmod(nanoseconds, 10**9)), "")
                writer.write(link, nanoseconds, serialize(state(head, JOINTS, joints, joints, joints), kind))
