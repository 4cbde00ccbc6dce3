"""Releases and datasets for training. docs/training.md is the guide."""

from fleetsift.datasets.release import Release, open_release

__all__ = ["Release", "open_release"]
