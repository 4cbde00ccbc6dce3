"""What an operator does to a gateway now and then. Each job may run beside the curators, and is safe to repeat."""

LOCK = "upkeep"
"""Held by each job, so that they run one at a time."""
