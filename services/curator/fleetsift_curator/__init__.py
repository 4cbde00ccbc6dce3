"""Stores and scores what arrives, selects the best of it, and publishes releases."""
