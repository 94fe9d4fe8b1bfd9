"""Opening an exported model of either kind."""

from __future__ import annotations

from pathlib import Path

from .onnx_network import OnnxNetwork, open_session
from .static.network import STATIC_KEY, StaticNetwork


def open_onnx(path: Path, device: str | None = None) -> OnnxNetwork:
    """The network of a file that ``o2dnet export`` wrote, with or without ``--static``."""
    session = open_session(path, device)
    is_static = STATIC_KEY in session.get_modelmeta().custom_metadata_map
    return (StaticNetwork if is_static else OnnxNetwork)(path, session)
