"""Builds real lerobot environments under .cache/, to check exports with. They share one CPU build of PyTorch.

python -m tools.lerobot_env [VERSION]     prints the environment's Python
"""

import sys
from pathlib import Path

from tools import conda

ROOT = Path(__file__).parent.parent
CURRENT = "0.6.1"
"""Reads v3.0 only."""
LAST_V21 = "0.3.3"
"""The last release that reads v2.1."""

# PyPI's PyTorch for Linux brings gigabytes of CUDA with it.
_TORCH = ["python 3.12.*", "pytorch ==2.10.0 cpu_generic*", "torchvision ==0.25.0 cpu*", "numpy ==2.2.6"]


def ensure(version: str = CURRENT) -> Path:
    """The Python of an environment that holds this version of lerobot, built if its pins have changed."""
    base = conda.ensure("torch", _TORCH)
    pins = ROOT / "tests" / "datasets" / "loaders" / f"lerobot-{version}.txt"

    def build(folder: Path) -> None:
        conda.uv("venv", "--system-site-packages", "--python", base / "bin" / "python", folder)
        conda.uv("pip", "install", "--no-deps", "--python", folder, "-r", pins)

    return conda.cached(f"lerobot-{version}", f"{base} {_TORCH}\n{pins.read_text()}", build) / "bin" / "python"


if __name__ == "__main__":
    print(ensure(*sys.argv[1:]))
