"""MinIO users who have one policy and nothing else."""

import json
import secrets
import subprocess

from tests.deploy.manifests import DEPLOY
from tools.servers import programs


def policy(name, bucket):
    """A policy of deploy/bucket/, edited as its user would."""
    return json.loads((DEPLOY / f"bucket/{name}.json").read_text().replace("my-demonstrations", bucket))


def mc(minio, folder, *args):
    """The server is called `s3`."""
    login = minio.url.replace("//", f"//{minio.user}:{minio.password}@")
    command = [programs() / "bin/mc", "--config-dir", folder / "mc", *args]
    subprocess.run(command, env={"MC_HOST_s3": login, "HOME": str(folder)}, check=True, stdout=subprocess.DEVNULL)


def user_with(minio, folder, document):
    """The new user's keys, as settings."""
    name, password = f"user-{secrets.token_hex(4)}", secrets.token_hex(12)
    (folder / f"{name}.json").write_text(json.dumps(document))
    mc(minio, folder, "admin", "policy", "create", "s3", name, folder / f"{name}.json")
    mc(minio, folder, "admin", "user", "add", "s3", name, password)
    mc(minio, folder, "admin", "policy", "attach", "s3", name, "--user", name)
    return {"FLEETSIFT_S3_ACCESS_KEY": name, "FLEETSIFT_S3_SECRET_KEY": password}
