"""The commands of docs/deploy.md, on a real API server. Those that need a pod or a container engine are left out."""

import re
import shutil

from tests.manual import ROOT, follows
from tools.kubernetes import ApiServer, program

NEEDS_A_POD = r"^.*(docker |kubectl (exec|port-forward|wait|rollout status)|--to localhost).*$"


@follows("docs/deploy.md")
def test_deploy(page):
    shutil.copytree(ROOT / "deploy", page.folder / "deploy", ignore=shutil.ignore_patterns("secrets"))
    shutil.copytree(ROOT / "deploy/k8s/overlays/production", page.folder / "deploy/k8s/overlays/mine")
    with ApiServer(page.folder) as api:
        page.env |= {"KUBECONFIG": str(api.config), "HOME": str(page.folder)}
        page.env["PATH"] += f":{program('kubectl').parent}"
        printed = [page.execute(re.sub(NEEDS_A_POD, "", page.take("")[1], flags=re.MULTILINE)) for _ in page.left[:]]
    for line in ("deployment.apps/fleetsift-ingest restarted", "job.batch/fleetsift-setup created"):
        assert line in "".join(printed)
