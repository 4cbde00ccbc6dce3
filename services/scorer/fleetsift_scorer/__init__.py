"""Measures episodes: a pure function of an episode and a robot profile."""
