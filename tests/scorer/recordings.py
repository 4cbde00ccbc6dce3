"""Reads the real recordings as episodes, without the product's readers."""

import json

import numpy as np
import pyarrow.csv
import pyarrow.parquet

from fleetsift_client.episode import Episode, Series


def read_table(path, robot, joint_unit="", position_unit=""):
    table = pyarrow.csv.read_csv(path) if path.suffix == ".csv" else pyarrow.parquet.ParquetFile(path).read()
    joints = [name for name in table.column_names if "joint" in name and "." not in name]
    efforts = [name for name in table.column_names if name.endswith(".effort")]
    position = [name for name in table.column_names if name in ("x", "y", "z")]
    series = {
        key: Series(np.column_stack([table[name] for name in names]), tuple(n.split(".")[0] for n in names), unit)
        for key, names, unit in (
            ("joints", joints, joint_unit),
            ("effort", efforts, ""),
            ("position", position, position_unit),
        )
        if names
    }
    return Episode(path.stem, table.column(0).to_numpy(), series, source=str(path), robot=robot)


def read_folder(data, robot):
    return [read_table(path, robot) for path in sorted((data / robot).rglob("*.*"))]


def read_lerobot(folder):
    info = json.loads((folder / "meta" / "info.json").read_text())
    names, table = tuple(info["features"]["observation.state"]["names"]), pyarrow.parquet.read_table(folder / "data")
    state, action = (np.array(table[key].to_pylist(), np.float32) for key in ("observation.state", "action"))
    index, time = table["episode_index"].to_numpy(), table["timestamp"].to_numpy()
    return [
        Episode(
            f"e{number}",
            time[index == number],
            {"joints": Series(state[index == number], names), "action": Series(action[index == number], names)},
            robot=info["robot_type"],
        )
        for number in np.unique(index)
    ]
