"""Runs the guide's PyTorch example as two ranks would, and prints what each of them receives."""

import json
import re
import sys
from pathlib import Path

import torch  # before pyarrow, or conda's build meets the system's older libstdc++

from fleetsift.datasets import open_release

guide, bucket, cache = sys.argv[1:]
[example] = (code for code in re.findall(r"```python\n(.*?)```", Path(guide).read_text(), re.S) if "torch" in code)
exec(example, names := {"torch": torch})
release = open_release(bucket, cache=cache)
shares = [names["loader"](release, rank, 2, 0) for rank in range(2)]
print(json.dumps([[(each.id, each.videos["top"].path.stat().st_size) for each in share] for share in shares]))
