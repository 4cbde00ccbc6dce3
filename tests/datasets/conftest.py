import uuid

import pytest

from fleetsift_common.backends import Backends
from tests.datasets.buckets import Bucket
from tests.datasets.real_lerobot import LeRobot
from tests.gateways import settings_of
from tools import lerobot_env


@pytest.fixture(scope="session")
def lerobot(tmp_path_factory):
    return LeRobot(lerobot_env.CURRENT, tmp_path_factory.mktemp("lerobot"))


@pytest.fixture(scope="session")
def lerobot_v21(tmp_path_factory):
    return LeRobot(lerobot_env.LAST_V21, tmp_path_factory.mktemp("lerobot-v21"))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def bucket(tmp_path, request):
    env = request.getfixturevalue("minio").settings(uuid.uuid4().hex) if getattr(request, "param", "") == "s3" else {}
    with Backends(settings_of(env | {"FLEETSIFT_DATA_DIR": tmp_path / "gateway"})) as backends:
        backends.set_up()
        yield Bucket(backends, tmp_path, env)


@pytest.fixture
def pull(bucket, fleetsift, out):
    return lambda *options, ok=True: fleetsift("pull", bucket.location, "--out", out, *options, ok=ok, env=bucket.env)
