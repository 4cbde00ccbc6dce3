"""Writes LeRobot datasets: v3.0 for lerobot, and v2.1 for openpi."""
