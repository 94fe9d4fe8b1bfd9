"""Geometry, drift regions, decoding and the shared records."""
