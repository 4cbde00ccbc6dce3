"""A real kube-apiserver on loopback. It validates and stores manifests, and runs no pods."""

import secrets
import subprocess
from contextlib import ExitStack

import yaml

from tools import conda
from tools.certificates import Certificates
from tools.process import HOST, Process, free_port, http_ok

_PROGRAMS = ("kubernetes-server=1.34", "kubernetes-client=1.34", "etcd=3", "docker-compose=5")


def program(name):
    return conda.ensure("kubernetes", _PROGRAMS) / "bin" / name


def render(folder):
    """The objects of a kustomization."""
    done = subprocess.run([program("kubectl"), "kustomize", folder], capture_output=True, text=True)
    if done.returncode or done.stderr:
        raise RuntimeError(done.stderr)
    return list(yaml.safe_load_all(done.stdout))


class ApiServer:
    def __init__(self, folder):
        self._folder, self._tls = folder, Certificates(folder / "tls")
        self._port, self._token = free_port(), secrets.token_hex(16)
        self._url = f"https://{HOST}:{self._port}"
        self.config = folder / "kubeconfig"
        login = {
            "clusters": [
                {"name": "local", "cluster": {"server": self._url, "certificate-authority": str(self._tls.ca)}}
            ],
            "users": [{"name": "admin", "user": {"token": self._token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "admin"}}],
        }
        self.config.write_text(yaml.safe_dump(login | {"current-context": "local"}))

    def __enter__(self):
        store = f"http://{HOST}:{free_port()}"
        with ExitStack() as started:
            started.enter_context(self._etcd(store))
            started.enter_context(self._server(store))
            self._running = started.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    def kubectl(self, *args, objects=()):
        """A warning fails the command. `objects` are its standard input."""
        apart = ["--kubeconfig", self.config, "--cache-dir", self._folder / "kubectl"]
        command = [program("kubectl"), *apart, "--warnings-as-errors", *args]
        return subprocess.run(command, input=yaml.safe_dump_all(objects), capture_output=True, text=True)

    def _etcd(self, url):
        options = {
            "data-dir": self._folder / "etcd",
            "listen-client-urls": url,
            "advertise-client-urls": url,
            "listen-peer-urls": (peer := f"http://{HOST}:{free_port()}"),
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
        }
        return self._process("etcd", options, lambda: http_ok(f"{url}/health"))

    def _server(self, store):
        (tokens := self._folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")
        options = {
            "etcd-servers": store,
            "bind-address": HOST,
            "advertise-address": HOST,
            "secure-port": self._port,
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "10.0.0.0/24",
            "authorization-mode": "RBAC",
            "token-auth-file": tokens,
            "tls-cert-file": self._tls.cert,
            "tls-private-key-file": self._tls.key,
            "service-account-issuer": self._url,
            "service-account-key-file": self._tls.key,
            "service-account-signing-key-file": self._tls.key,
        }
        return self._process("kube-apiserver", options, lambda: http_ok(f"{self._url}/readyz", self._tls.context))

    def _process(self, name, options, ready):
        command = [program(name), *(f"--{option}={value}" for option, value in options.items())]
        return Process(command, self._folder / f"{name}.log", ready)
