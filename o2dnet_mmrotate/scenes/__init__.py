"""Cutting scenes into tiles, and stitching the tiles' detections."""
