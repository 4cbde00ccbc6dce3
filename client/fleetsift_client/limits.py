"""The most that one episode or one call may hold. docs/delivery.md lists them."""

EPISODE_BYTES = 128 << 20
"""Serialized, without its videos."""
REQUEST_CHUNKS = 64
LOOKUP_EPISODES = 1000
MEDIA_BYTES = 64 << 30
SAMPLES = 2_000_000
JOINTS = 512
COLUMN_NAMES = 4096
SERIES = 256
VIDEOS = 32
TAGS = 128
DIMENSIONS = 5
NAME_CHARACTERS = 256
TEXT_CHARACTERS = 2048
"""For `task`, `source` and the values of tags."""
