"""``python -m o2dnet_mmrotate``, the form that ``torchrun -m`` takes."""

import sys

from .cli.main import main

sys.exit(main())
