"""The alerts and the dashboard, and a real Prometheus that scrapes as the PodMonitor asks."""

import json
import re
import subprocess
import urllib.parse
import urllib.request

import yaml

from tests.deploy.manifests import K8S
from tools.process import HOST, Process, free_port, http_ok
from tools.prometheus import program

COMPONENT = K8S / "components/prometheus"
_VARIABLES = {"$namespace": "fleetsift", "$__rate_interval": "1m", "$__range": "1h"}


def write_rules(folder):
    """The way that docs/monitoring.md gives."""
    with (folder / "fleetsift.rules.yml").open("w") as file:
        subprocess.run(["sed", "1,/^spec:/d", COMPONENT / "alerts.yaml"], stdout=file, check=True)


def rules():
    return yaml.safe_load((COMPONENT / "alerts.yaml").read_text())["spec"]["groups"][0]["rules"]


def dashboard_queries():
    text = (COMPONENT / "dashboard.json").read_text()
    for variable, value in _VARIABLES.items():
        text = text.replace(variable, value)
    return [target["expr"] for panel in json.loads(text)["panels"] for target in panel["targets"]]


def selectors(query):
    """Each metric in a query, with its label matchers. Any word that is no function or keyword is a metric."""
    query = re.sub(r"\b(by|without) \([^)]*\)|\[\w+\]", "", query)
    words = re.findall(r"\b[a-z][\w:]*+(?:\{[^}]*\})?+(?! *\()", query)
    return set(words) - {"or", "unless", "and"}


class Prometheus(Process):
    def __init__(self, folder, targets, ca):
        """`targets` holds the address of a pod by its Deployment's name."""
        write_rules(folder)
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": ["fleetsift.rules.yml"],
            "scrape_configs": [_scrape_config(targets, ca)],
        }
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        self._address = f"{HOST}:{free_port()}"
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={self._address}"]
        ready = f"http://{self._address}/-/ready"
        super().__init__([program("prometheus"), *options], folder / "log", lambda: http_ok(ready), cwd=folder)

    def query(self, text):
        url = f"http://{self._address}/api/v1/query?{urllib.parse.urlencode({'query': text})}"
        with urllib.request.urlopen(url) as response:
            return json.load(response)["data"]["result"]


def _scrape_config(targets, ca):
    (endpoint,) = yaml.safe_load((COMPONENT / "monitor.yaml").read_text())["spec"]["podMetricsEndpoints"]
    component = "__meta_kubernetes_pod_label_app_kubernetes_io_component"
    return {
        "job_name": "pods",
        "scheme": endpoint["scheme"],
        "tls_config": {"ca_file": str(ca), "server_name": endpoint["tlsConfig"]["serverName"]},
        "relabel_configs": [
            {re.sub("[A-Z]", r"_\g<0>", key).lower(): value for key, value in each.items()}
            for each in endpoint["relabelings"]
        ],
        "static_configs": [
            {"targets": [f"{at}:7401"], "labels": {"namespace": "fleetsift", component: name.partition("-")[2]}}
            for name, at in targets.items()
        ],
    }
