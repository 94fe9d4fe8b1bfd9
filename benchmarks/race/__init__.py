"""The parts of ``benchmarks/peers.py``."""

import os

# Ultralytics would otherwise send usage reports, and install packages of its own accord.
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0")
