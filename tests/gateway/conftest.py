import pytest

from tests.gateway.samples import connect
from tools.gateways import Embedded


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    """An embedded gateway for a whole module. Each test uses ids and a task of its own."""
    with Embedded(tmp_path_factory.mktemp("gateway")) as running:
        yield running


@pytest.fixture
def connection(gateway):
    with connect(gateway) as opened:
        yield opened
