"""Fixtures for real servers and gateways, and ways to look inside them. tools/ has the classes."""

import urllib.request

import pytest
from alembic import command
from alembic.config import Config
from prometheus_client.parser import text_string_to_metric_families

from fleetsift_common.backends import Backends
from tools.gateways import Cluster, Embedded, settings_of
from tools.servers import Kafka, Minio, Postgres


def backends_of(gateway):
    """The log, catalog and bucket of an Embedded or a Cluster, as a context manager."""
    return Backends(settings_of(gateway.env))


def migrate_to_version_0_1(connection):
    """Give an empty catalog the tables that version 0.1.0 had."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "fleetsift_common.catalog:migrations")
    command.upgrade(config, "0001")


def metric(service, name, **labels):
    """The sum of a running service's samples that have these labels."""
    with urllib.request.urlopen(f"{service.url}/metrics") as response:
        families = text_string_to_metric_families(response.read().decode())
    samples = (sample for family in families for sample in family.samples)
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


# Shared by all tests, so a test that kills a server starts its own.


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as server:
        yield server


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def embedded(tmp_path):
    """A new embedded gateway: `.address`, `.url`, `.bucket`, `.data_dir`, and `.env` for commands run beside it."""
    with Embedded(tmp_path) as gateway:
        yield gateway


@pytest.fixture
def cluster(tmp_path, kafka, postgres, minio):
    """A new cluster with two curators: `.address`, `.bucket`, and `.env` for commands run beside it."""
    with Cluster(tmp_path, kafka, postgres, minio) as running:
        yield running


@pytest.fixture
def backends(gateway):
    """Of the `gateway` that the test's folder or module provides."""
    with backends_of(gateway) as opened:
        yield opened
