import json
import random
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from fleetsift_api.v1 import episode_pb2
from fleetsift_client import codec, limits
from fleetsift_client.episode import Calibration, Episode, Series, Video
from fleetsift_client.errors import MalformedEpisode
from tools import fuzz

GOLDEN = Path(__file__).parents[2] / "proto" / "golden"


def array(described):
    if described is None:
        return None
    values = [value.encode() if isinstance(value, str) else value for value in described["values"]]
    return np.array(values, described["dtype"]).reshape(described["shape"])


def described_episode(name):
    fields = json.loads((GOLDEN / f"{name}.json").read_text("utf-8"))
    if "started_at_us" in fields:
        fields["started_at"] = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=fields.pop("started_at_us"))
    readers = {
        "series": lambda s: Series(array(s["values"]), s.get("names", ()), s.get("unit", ""), array(s.get("time"))),
        "videos": lambda video: Video(**video["media"], time=array(video.get("time"))),
        "calibration": lambda servo: Calibration(**servo),
    }
    maps = {
        field: {key: read(value) for key, value in fields.get(field, {}).items()} for field, read in readers.items()
    }
    return Episode(**fields | maps | {"time": array(fields["time"])})


@pytest.mark.parametrize("name", ["minimal", "full", "dtypes"])
def test_a_golden_file_holds_the_episode_described_beside_it(name):
    golden = (GOLDEN / f"{name}.binpb").read_bytes()
    assert codec.to_message(described_episode(name)) == codec.parse(golden)
    assert codec.to_message(codec.decode(golden)) == codec.parse(golden)


def test_an_episode_with_no_map_to_order_is_encoded_byte_for_byte():
    assert codec.encode(described_episode("minimal")) == (GOLDEN / "minimal.binpb").read_bytes()


@pytest.mark.parametrize("path", sorted((GOLDEN / "refused").glob("*.binpb")), ids=lambda path: path.stem)
def test_a_refused_golden_file_is_refused_for_its_field(path):
    field = json.loads((path.parent / "fields.json").read_text())[path.stem]
    with pytest.raises(MalformedEpisode, match=f"^{re.escape(field)}: "):
        codec.decode(path.read_bytes())


def test_the_decoder_refuses_a_mutated_episode_or_keeps_all_of_it():
    rng, taken = random.Random(0), []
    seeds = [path.read_bytes() for path in sorted(GOLDEN.glob("*.binpb"))]
    for _ in range(4000):
        data = bytearray(fuzz.mutate(rng.choice(seeds), rng))
        if data and rng.random() < 0.3:
            data[rng.randrange(len(data))] = rng.randrange(256)
        taken.append(fuzz.check(bytes(data)))
    assert 0.2 < np.mean(taken) < 0.8


@pytest.mark.parametrize(
    "fields",
    [{"time": {"shape": [1] * 1000}}, {"series": {"a": {"names": [""] * 1000}}}, {"tags": {"a": ""}}],
    ids=["shape", "names", "tags"],
)
def test_millions_of_tiny_fields_are_refused_before_they_are_built(fields):
    piece = episode_pb2.Episode(**fields).SerializeToString()
    with pytest.raises(MalformedEpisode, match="more than the limits add up to"):
        codec.parse(piece * (20_000_000 // len(piece)))


def test_an_episode_with_as_many_fields_as_the_limits_allow_is_parsed():
    message = codec.parse((GOLDEN / "full.binpb").read_bytes())
    block = episode_pb2.Array(dtype="<f8", shape=[1 << 14] * limits.DIMENSIONS, data=b"x")
    series = episode_pb2.Series(values=block, time=block, unit="m", names=["a"] * limits.COLUMN_NAMES)
    for field, count, value in [
        (message.series, limits.SERIES, series),
        (message.videos, limits.VIDEOS, message.videos["wrist"]),
        (message.calibration, limits.JOINTS, message.calibration["shoulder_pan"]),
    ]:
        for index in range(count - len(field)):
            field[str(index)].CopyFrom(value)
    assert codec.parse(message.SerializeToString()) == message
