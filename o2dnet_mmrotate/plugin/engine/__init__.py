"""Metrics, hooks and checkpoints."""
