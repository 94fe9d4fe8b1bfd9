"""Running an exported model, with neither torch nor the MM packages."""

from __future__ import annotations

import json
import os
from pathlib import Path

import numpy as np
import onnxruntime

from ..core.arrays import Pixels
from ..core.decoding import Votes
from ..core.errors import InputError
from ..core.files import read_bytes
from ..core.objects import Detections
from ..core.quads import boxes_to_corners
from .decoders import Decoder
from .devices import default_device
from .maps import Maps
from .settings import SETTINGS_KEY, ModelSettings

CUDA = "CUDAExecutionProvider"
DECODING_KEY = "o2dnet.decoding"  # the stride, and the decoder's options


class OnnxNetwork:
    """An exported model as a function from pixels to detections."""

    def __init__(self, path: Path, session: onnxruntime.InferenceSession) -> None:
        self.path, self.session = path, session
        try:
            self._read_metadata(session.get_modelmeta().custom_metadata_map)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError):
            raise InputError(f"{path}: was not written by o2dnet export") from None

    def _read_metadata(self, metadata: dict[str, str]) -> None:
        self.settings = ModelSettings.from_plain(json.loads(metadata[SETTINGS_KEY]), self.path)
        decoding = json.loads(metadata[DECODING_KEY])
        self.stride, self.decoder = decoding.pop("stride"), Decoder(**decoding)

    def _run(self, images: np.ndarray) -> list[np.ndarray]:
        try:
            return self.session.run(None, {"images": images})
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise InputError(f"{self.path}: failed to run: {error!s:.300}") from None

    def votes(self, pixels: Pixels) -> Votes:
        """An image's foreground cells."""
        cells, scores, offsets = self._run(pixels[None])
        return Votes(cells[:, 1], cells[:, :1:-1], scores, offsets)

    def maps(self, pixels: Pixels) -> Maps:
        """What the network sees. The graph gives no heat outside the foreground cells."""
        return Maps.of_votes(self.votes(pixels), pixels.shape[:2], self.stride, self.decoder)

    def __call__(self, pixels: Pixels, scale: float) -> Detections:
        """Detections in an image that was resized by ``scale``, as they lay before that."""
        votes = self.votes(pixels)
        boxes, labels, scores = self.decoder.boxes(votes, self.stride / scale)
        corners = boxes_to_corners(boxes.astype(np.float64))
        return Detections(self.settings.classes, corners, labels, scores.astype(np.float64))


def open_session(path: Path, device: str | None) -> onnxruntime.InferenceSession:
    """Load an ONNX file on the device asked for, or fail. None takes a GPU where there is one."""
    options, providers = onnxruntime.SessionOptions(), _providers(device)
    options.log_severity_level = 4
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS") or 0)  # as torch does
    # Idle threads would otherwise spin on, and take a core from reading the next tile.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    content = read_bytes(path)  # not the path, so that the model cannot name other files to read
    try:
        session = onnxruntime.InferenceSession(content, options, providers)
    except Exception:  # ONNX Runtime's errors share no base class
        raise InputError(f"{path}: not an ONNX model, or one that is cut off") from None
    # ONNX Runtime falls back on the CPU, both now and when a run fails.
    session.disable_fallback()
    if device and not device.startswith("cpu") and CUDA not in session.get_providers():
        raise InputError(
            f"cannot use device {device!r}: ONNX Runtime could not start CUDA there; "
            "check the GPU's number, and that CUDA and cuDNN suit onnxruntime-gpu"
        )
    return session


def _providers(device: str | None) -> list:
    has_cuda = CUDA in onnxruntime.get_available_providers()
    kind, _, index = (device or default_device(None if has_cuda else 0)).partition(":")
    if kind == "cpu":
        return ["CPUExecutionProvider"]
    if kind != "cuda" or not has_cuda:
        raise InputError(
            f"cannot use device {device!r}; a GPU needs onnxruntime-gpu: see o2dnet doctor"
        )
    return [(CUDA, {"device_id": index or "0"}), "CPUExecutionProvider"]
