"""Runs the containers of a deployment as local processes, with their own commands and environments.

Only addresses and paths are replaced. Each container gets a loopback address of its own, so it keeps its ports.
"""

import random
import re
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psycopg

from tools import conda
from tools.dns import NameServer
from tools.process import HOST, Process, free_port, http_ok
from tools.servers import Postgres, kafka_jars, programs

_PROGRAMS = {"fleetsift": [sys.executable, "-m", "fleetsift"], "python": [sys.executable]}


@dataclass
class Container:
    name: str
    command: list[str]
    env: dict[str, str]
    root: Path
    """The folder that stands for its `/`, with its volumes in place."""
    readiness: str = ""
    """A URL on 0.0.0.0."""


class Host(ExitStack):
    """Ends all that it started."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self._network = "127.{}.{}".format(*random.SystemRandom().sample(range(1, 255), 2))
        self._addresses = {}
        self.servers = {}
        """What stands in for each server that a container calls."""
        self.names = self.enter_context(NameServer())
        self.tls = ssl.create_default_context()
        self.tls.check_hostname = False  # Probes and scrapes go by address.

    def address(self, name):
        return self._addresses.setdefault(name, f"{self._network}.{len(self._addresses) + 1}")

    def local(self, container, text):
        """A word of a container's command or environment, as it must read here."""
        text = re.sub(r"0\.0\.0\.0|127\.0\.0\.1|localhost", self.address(container.name), text)
        text = text.replace("dns:///", f"dns://{self.names.address}/")
        for server, address in self.servers.items():
            text = re.sub(rf"(?<![\w.-]){re.escape(server)}\b", address, text)
        return re.sub(r"(?:^|(?<==))/", f"{container.root}/", text)

    def environment(self, container):
        env = {"HOME": "/tmp", "TMPDIR": "/tmp"} | container.env  # as in the image
        return {name: self.local(container, value) for name, value in env.items()}

    def run(self, container, *command):
        """Run a container to its end, or like `kubectl exec`, another command in it. Returns what it printed."""
        words, env = self._command(container, command), self.environment(container)
        done = subprocess.run(words, env=env, capture_output=True, text=True, cwd=self.folder)
        if done.returncode:
            raise RuntimeError(f"{container.name} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def start(self, container, ready=None, command=None):
        """Returns at once: call `wait_ready` on the result."""
        process = Process(
            command or self._command(container),
            self.folder / f"{container.name}.log",
            ready or (lambda: http_ok(self.local(container, container.readiness), self.tls)),
            self.environment(container),
            cwd=self.folder,
        )
        self.callback(process.start(wait=False).kill)
        return process

    def start_kafka(self, container):
        """As apache/kafka's entry point does, it has Kafka turn the variables into a file and format the folder."""
        address = self.address(container.name)
        self.servers["kafka:9092"] = f"{address}:9092"
        (config := self.folder / "kafka-config").mkdir()
        for name in ("server.properties", "log4j2.yaml", "tools-log4j2.yaml"):
            (config / name).write_text("{}" if name.endswith("yaml") else "")
        java = [programs() / "lib/jvm/bin/java", "-XX:TieredStopAtLevel=1", container.env["KAFKA_HEAP_OPTS"]]
        java += ["-cp", kafka_jars() / "*"]
        (final := config / "final").mkdir()
        folders = ["--default-configs-dir", config, "--mounted-configs-dir", config / "none"]
        folders += ["--final-configs-dir", final]
        self.run(container, *java, "kafka.docker.KafkaDockerWrapper", "setup", *folders)
        command = [*java, "kafka.Kafka", final / "server.properties"]
        return self.start(container, lambda: _accepts(address, 9092), command)

    def start_postgres(self, container):
        """As the postgres image's entry point does, it makes the user, and a database of the same name."""
        server = self.enter_context(Postgres(self.folder))
        user, password = container.env["POSTGRES_USER"], container.env["POSTGRES_PASSWORD"]
        server.settings(user)
        with psycopg.connect(server.url(user)) as connection:
            connection.execute(f"ALTER USER {user} PASSWORD '{password}'")
        self.servers["postgres:5432"] = f"{HOST}:{server.port}"

    def start_seaweedfs(self, container):
        self.servers["s3:8333"] = f"{self.address(container.name)}:8333"
        weed = conda.ensure("seaweedfs", ("seaweedfs=4.18",)) / "bin" / container.command[0]
        # Its parts also meet through sockets in the real /tmp, which it names after their ports.
        options = [f"-{part}.localSocket={part}.socket" for part in ("filer", "s3")]
        for part in ("master", "volume", "filer", "s3"):
            options.append(f"-{part}.port.grpc={(port := free_port())}")
            self.callback(Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink, missing_ok=True)
        return self.start(container, command=[weed, *self._command(container)[1:], *options])

    def _command(self, container, command=()):
        program, *words = (self.local(container, w) if isinstance(w, str) else w for w in command or container.command)
        return [*_PROGRAMS.get(program, [program]), *words]


def _accepts(address, port):
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0
