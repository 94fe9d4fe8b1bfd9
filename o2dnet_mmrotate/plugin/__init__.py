"""Importing this registers every component with MMRotate. Name it in ``custom_imports``."""

from .data.transforms import ObjectMosaic, TrimCutObjects
from .models.assigners import DriftRegionAssigner, GaussianCentreAssigner
from .models.decoders import ConnectedComponentDecoder, PeakDecoder
from .models.detector import O2DNet
from .models.head import MiddleLineHead
from .models.intersection_loss import IntersectionLoss
from .models.line_loss import LineLoss
from .models.neck import TopDownNeck
from .models.timm_backbone import TimmBackbone
