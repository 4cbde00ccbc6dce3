"""Each reader against its library reading the same arrays, on simulated recordings. Run: python -m benchmarks.readers

Both sides are timed in CPU seconds, as the best of three turns taken in alternation.
"""

import json
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from fleetsift.formats.arrays import to_arrow
from fleetsift.formats.read import Reader, ReadOptions
from fleetsift_client.episode import Array

JOINTS = [f"panda_joint{number}" for number in range(1, 8)]
HOME = np.array([0, -0.4, 0, -2.2, 0, 1.9, 0.8])
RATE = 30


def motion(seed: int, samples: int = 300) -> Array:
    random = np.random.default_rng(seed)
    progress = (1 - np.cos(np.linspace(0, np.pi, samples))) / 2
    return np.asarray(HOME + np.outer(progress, random.uniform(-0.6, 0.6, 7)) + random.normal(0, 1e-4, (samples, 7)))


def write_tables(folder: Path, suffix: str) -> None:
    for seed in range(200):
        table = pa.table({"time": np.arange(2000) / 200, **dict(zip(JOINTS, motion(seed, 2000).T, strict=True))})
        (pyarrow.csv.write_csv if suffix == "csv" else pq.write_table)(table, folder / f"{seed}.{suffix}")


def write_lerobot(root: Path, episodes: int, version: str = "v3.0") -> None:
    """Episodes of 300 frames and 7 joints. As in lerobot's own files, each is a row group."""
    state = to_arrow(np.concatenate([motion(seed) for seed in range(episodes)]).astype(np.float32))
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


def with_pyarrow(folder: Path) -> None:
    for path in [*folder.glob("*.*"), *folder.glob("data/*/*")]:
        table = pyarrow.csv.read_csv(path) if path.suffix == ".csv" else pq.ParquetFile(path).read()
        for column in table.combine_chunks().columns:
            (column.chunk(0).flatten() if pa.types.is_nested(column.type) else column).to_numpy()


def with_h5py(folder: Path) -> None:
    def load(group: h5py.Group) -> list[object]:
        return [load(member) if isinstance(member, h5py.Group) else member[()] for member in group.values()]

    for path in folder.iterdir():
        with h5py.File(path) as file:
            load(file)


def with_rosbags(folder: Path) -> None:
    for path in folder.iterdir():
        with AnyReader([path]) as reader:
            states = [reader.deserialize(data, link.msgtype) for link, _, data in reader.messages()]
            for field in ("position", "velocity", "effort"):
                np.array([getattr(state, field) for state in states])


def with_fleetsift(folder: Path) -> None:
    reader = Reader([folder], ReadOptions())
    if not sum(1 for _ in reader.episodes()) or reader.errors:
        raise RuntimeError(f"{folder} was not read: {reader.errors}")


def cpu_seconds(read: Callable[[Path], None], folder: Path) -> float:
    start = time.process_time()
    read(folder)
    return time.process_time() - start


CASES: list[tuple[str, Callable[[Path], None], Callable[[Path], None]]] = [
    ("CSV, 200 files", lambda folder: write_tables(folder, "csv"), with_pyarrow),
    ("Parquet, 200 files", lambda folder: write_tables(folder, "parquet"), with_pyarrow),
    ("LeRobot v3.0, 5,000 episodes", lambda folder: write_lerobot(folder, 5000), with_pyarrow),
    ("LeRobot v2.1, 500 episodes", lambda folder: write_lerobot(folder, 500, "v2.1"), with_pyarrow),
    ("robomimic, 300 episodes", write_robomimic, with_h5py),
    ("ALOHA, 200 files", write_aloha, with_h5py),
    ("ROS 1, 20,000 messages", lambda folder: write_bags(folder, None), with_rosbags),
    ("ROS 2 sqlite, 20,000 messages", lambda folder: write_bags(folder, rosbag2.StoragePlugin.SQLITE3), with_rosbags),
    ("ROS 2 MCAP, 20,000 messages", lambda folder: write_bags(folder, rosbag2.StoragePlugin.MCAP), with_rosbags),
]


def main() -> None:
    for name, write, library in CASES:
        with TemporaryDirectory() as scratch:
            write(folder := Path(scratch))
            turns = [(cpu_seconds(with_fleetsift, folder), cpu_seconds(library, folder)) for _ in range(3)]
        ours, theirs = np.min(turns, axis=0)
        peer = library.__name__.removeprefix("with_")
        print(f"Reading {name}: {ours / theirs:.2f}x the CPU time of {peer} ({ours:.2f} s, {theirs:.2f} s)", flush=True)


if __name__ == "__main__":
    main()
