"""Memories in and out: exports, and the history that agents already keep."""
