"""Reads the files under deploy/ as Kubernetes and Compose would."""

import subprocess
from pathlib import Path

from tools.workloads import Container

DEPLOY = Path(__file__).parents[2] / "deploy"
K8S = DEPLOY / "k8s"


def make_secrets(folder, *names):
    """The secrets that docs/deploy.md has an operator create, by name."""
    subprocess.run([DEPLOY / "make-secrets.sh", folder, *names], check=True, capture_output=True)
    secrets = {"fleetsift-tls": {file.name: file.read_text() for file in (folder / "tls").iterdir()}}
    for name in ("backends", "scorer"):
        secrets[f"fleetsift-{name}"] = dict(line.split("=", 1) for line in (folder / f"{name}.env").read_text().split())
    return secrets


def of_kind(objects, *kinds):
    return {each["metadata"]["name"]: each for each in objects if each["kind"] in kinds}


def pods(objects):
    workloads = of_kind(objects, "Deployment", "StatefulSet", "Job")
    return {name: each["spec"]["template"] for name, each in workloads.items()}


class Kubelet:
    """Turns a pod into containers. As in a cluster, a reference to a missing secret, key or ConfigMap fails."""

    def __init__(self, folder, objects, secrets):
        self._folder, self._pods, self._secrets = folder, pods(objects), secrets
        self._maps = {name: each["data"] for name, each in of_kind(objects, "ConfigMap").items()}

    def containers(self, workload, name=None):
        spec, name = self._pods[workload]["spec"], name or workload
        volumes = {volume["name"]: volume for volume in spec.get("volumes", ())}
        return [
            Container(
                name,
                each.get("command", ["fleetsift"]) + each.get("args", []),
                self._environment(each),
                self._mount(self._folder / name, each["volumeMounts"], volumes),
                _readiness(each),
            )
            for each in spec.get("initContainers", []) + spec["containers"]
        ]

    def _environment(self, container):
        env = {}
        for source in container.get("envFrom", ()):
            ((kind, reference),) = source.items()
            env |= (self._secrets if kind == "secretRef" else self._maps)[reference["name"]]
        for variable in container.get("env", ()):
            secret = variable.get("valueFrom", {}).get("secretKeyRef")
            env[variable["name"]] = self._secrets[secret["name"]][secret["key"]] if secret else variable["value"]
        return env

    def _mount(self, root, mounts, volumes):
        for mount in mounts:
            (folder := root / mount["mountPath"].lstrip("/")).mkdir(parents=True, exist_ok=True)
            for file, text in self._files(volumes.get(mount["name"], {})).items():
                (folder / file).write_text(text)
        return root

    def _files(self, volume):
        if secret := volume.get("secret"):
            name = secret["secretName"]
            return self._secrets.get(name, {}) if secret.get("optional") else self._secrets[name]
        return self._maps[volume["configMap"]["name"]] if "configMap" in volume else {}


def probe_url(container, probe):
    get = container[probe]["httpGet"]
    ports = {port["name"]: port["containerPort"] for port in container.get("ports", ())}
    return f"{get.get('scheme', 'HTTP').lower()}://0.0.0.0:{ports.get(get['port'], get['port'])}{get['path']}"


def _readiness(container):
    return probe_url(container, "readinessProbe") if "httpGet" in container.get("readinessProbe", {}) else ""


def overlay(folder, base, *components):
    """An operator's own kustomization, in `folder`."""
    folder.mkdir(exist_ok=True)
    (folder / "k8s").symlink_to(K8S)
    listed = ", ".join(f"k8s/{component}" for component in components)
    (folder / "kustomization.yaml").write_text(
        f"namespace: fleetsift\nresources: [k8s/overlays/{base}]\ncomponents: [{listed}]\n"
    )
    return folder
