import pytest

from tests.datasets.real_lerobot import LeRobot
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
