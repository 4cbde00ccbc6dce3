import argparse
import shutil
import tempfile
from pathlib import Path

from tools.chaos.run import run

parser = argparse.ArgumentParser()
for name, default in {"episodes": 10_000, "robots": 50, "kills": 35, "seed": 1}.items():
    parser.add_argument(f"--{name}", type=int, default=default)
options = vars(parser.parse_args())
folder = Path(tempfile.mkdtemp(prefix="fleetsift-chaos-"))
print(f"Logs are in {folder}, and stay there if the run fails.", flush=True)
for what, count in run(folder, **options).items():
    print(f"{count:>7}  {what}")
shutil.rmtree(folder)
