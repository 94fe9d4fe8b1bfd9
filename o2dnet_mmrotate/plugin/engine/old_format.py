"""torch's format from before 1.6, which MMRotate's ``publish_model.py`` still writes.

torch itself no longer reads it without running what it holds.
"""

from __future__ import annotations

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO

import torch
from torch import Tensor

START = pickle.dumps(torch.serialization.MAGIC_NUMBER, protocol=2)
STORAGES = {
    "BFloat16Storage": torch.bfloat16,
    "BoolStorage": torch.bool,
    "ByteStorage": torch.uint8,
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "IntStorage": torch.int32,
    "LongStorage": torch.int64,
}


def read_old_format(path: Path) -> Any:
    """Five pickles, then each storage's length and bytes. Raises for all but tensors and data."""
    storages: dict[str, Tensor] = {}
    with path.open("rb") as file:
        size = path.stat().st_size
        *_, content, keys = (_PlainUnpickler(file, storages, size).load() for _ in range(5))
        for key in keys:
            target, count = storages.pop(key), int.from_bytes(file.read(8), "little")
            buffer: Any = target.view(torch.uint8).numpy()
            if count != len(target) or file.readinto(buffer) != len(buffer):
                raise EOFError
    if storages:
        raise EOFError
    return content


class _PlainUnpickler(pickle.Unpickler):
    def __init__(self, file: BinaryIO, storages: dict[str, Tensor], room: int) -> None:
        super().__init__(file)
        self.storages, self.room = storages, room

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda values, start, shape, strides, *_: values.as_strided(
                shape, strides, start
            )
        if module == "torch" and name in STORAGES:
            return STORAGES[name]
        raise pickle.UnpicklingError(f"{module}.{name}")

    def persistent_load(self, reference: Any) -> Tensor:
        _, dtype, key, _, count, view = reference
        if key not in self.storages:
            self.room -= count
            if view is not None or self.room < 0:
                raise pickle.UnpicklingError(key)
            self.storages[key] = torch.empty(count, dtype=dtype)
        return self.storages[key]
