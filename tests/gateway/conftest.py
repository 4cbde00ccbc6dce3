import pytest

from fleetsift_common.backends import Backends
from fleetsift_common.settings import Settings
from tests.gateway.samples import connect
from tests.gateways import backends_of
from tools.gateways import Embedded


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    """An embedded gateway for a whole module. Each test uses ids and a task of its own."""
    with Embedded(tmp_path_factory.mktemp("gateway")) as running:
        yield running


@pytest.fixture
def backends(request, tmp_path):
    """The log, catalog and bucket of the test's `gateway`. A test that uses none gets new ones, with no service."""
    if "gateway" in request.fixturenames:
        opened = backends_of(request.getfixturevalue("gateway"))
    else:
        (opened := Backends(Settings(data_dir=tmp_path / "data"))).set_up()
    with opened:
        yield opened


@pytest.fixture
def connection(gateway):
    with connect(gateway) as opened:
        yield opened
