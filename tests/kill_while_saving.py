"""Once imported, the process kills itself half way through writing its second checkpoint."""

import os
import signal
from pathlib import Path

from mmengine.fileio import LocalBackend

saved = []


def put(self, data, path):
    saved.append(path)
    Path(path).write_bytes(data[: len(data) // len(saved)])
    if len(saved) == 2:
        os.kill(os.getpid(), signal.SIGKILL)


LocalBackend.put = put
