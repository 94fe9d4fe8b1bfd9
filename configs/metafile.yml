Collections:
  - Name: O2DNet
    README: docs/configs.md
    Paper:
      Title: Oriented Objects as pairs of Middle Lines

# Measured figures are in docs/figures.md. The one published model is ships-sar.
Models:
  - Name: o2dnet_hg104_dota_absolute_position
    In Collection: O2DNet
    Config: configs/ablations/o2dnet_hg104_dota_absolute_position.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_hg104_dota_no_centre_cell
    In Collection: O2DNet
    Config: configs/ablations/o2dnet_hg104_dota_no_centre_cell.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_hg104_dota_no_drift
    In Collection: O2DNet
    Config: configs/ablations/o2dnet_hg104_dota_no_drift.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_hg104_dota_no_gain
    In Collection: O2DNet
    Config: configs/ablations/o2dnet_hg104_dota_no_gain.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_hg104_dota_plain_decoder
    In Collection: O2DNet
    Config: configs/ablations/o2dnet_hg104_dota_plain_decoder.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_hg104_dota_position_only
    In Collection: O2DNet
    Config: configs/ablations/o2dnet_hg104_dota_position_only.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_hg104_dota_shared_regression
    In Collection: O2DNet
    Config: configs/ablations/o2dnet_hg104_dota_shared_regression.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_hg104_dota_single_branch
    In Collection: O2DNet
    Config: configs/ablations/o2dnet_hg104_dota_single_branch.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_hg104_dota_terms_from_cell
    In Collection: O2DNet
    Config: configs/ablations/o2dnet_hg104_dota_terms_from_cell.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_hg104_dota_unbalanced
    In Collection: O2DNet
    Config: configs/ablations/o2dnet_hg104_dota_unbalanced.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: centernet_hg104_dota
    In Collection: O2DNet
    Config: configs/centernet_hg104_dota.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_demo
    In Collection: O2DNet
    Config: configs/o2dnet_demo.py
    Metadata: {Training Data: generated scenes}
  - Name: o2dnet_dla34_dota
    In Collection: O2DNet
    Config: configs/o2dnet_dla34_dota.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_hg104_coco
    In Collection: O2DNet
    Config: configs/o2dnet_hg104_coco.py
    Metadata: {Training Data: COCO}
  - Name: o2dnet_hg104_coco_testdev
    In Collection: O2DNet
    Config: configs/o2dnet_hg104_coco_testdev.py
    Metadata: {Training Data: COCO}
  - Name: o2dnet_hg104_dota
    In Collection: O2DNet
    Config: configs/o2dnet_hg104_dota.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_hg104_dota15
    In Collection: O2DNet
    Config: configs/o2dnet_hg104_dota15.py
    Metadata: {Training Data: DOTA-v1.5}
  - Name: o2dnet_hg104_dota20
    In Collection: O2DNet
    Config: configs/o2dnet_hg104_dota20.py
    Metadata: {Training Data: DOTA-v2.0}
  - Name: o2dnet_hg104_dota_8gpu
    In Collection: O2DNet
    Config: configs/o2dnet_hg104_dota_8gpu.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_hg104_dota_accumulate
    In Collection: O2DNet
    Config: configs/o2dnet_hg104_dota_accumulate.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_hg104_dota_paper
    In Collection: O2DNet
    Config: configs/o2dnet_hg104_dota_paper.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_hg104_dota_submission
    In Collection: O2DNet
    Config: configs/o2dnet_hg104_dota_submission.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_hg104_icdar2015
    In Collection: O2DNet
    Config: configs/o2dnet_hg104_icdar2015.py
    Metadata: {Training Data: ICDAR 2015}
  - Name: o2dnet_r101_fpn_dota
    In Collection: O2DNet
    Config: configs/o2dnet_r101_fpn_dota.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_r18_coco
    In Collection: O2DNet
    Config: configs/o2dnet_r18_coco.py
    Metadata: {Training Data: COCO}
  - Name: o2dnet_r18_dense
    In Collection: O2DNet
    Config: configs/o2dnet_r18_dense.py
    Metadata: {Training Data: DOTA-v1.0 vehicles and ships}
  - Name: o2dnet_r18_dota
    In Collection: O2DNet
    Config: configs/o2dnet_r18_dota.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_r18_icdar2015
    In Collection: O2DNet
    Config: configs/o2dnet_r18_icdar2015.py
    Metadata: {Training Data: ICDAR 2015}
  - Name: o2dnet_r18_ssdd
    In Collection: O2DNet
    Config: configs/o2dnet_r18_ssdd.py
    Metadata: {Training Data: SSDD}
  - Name: o2dnet_r50_dota
    In Collection: O2DNet
    Config: configs/o2dnet_r50_dota.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_r50_dota_best
    In Collection: O2DNet
    Config: configs/o2dnet_r50_dota_best.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_medium_dota
    In Collection: O2DNet
    Config: configs/o2dnet_medium_dota.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_tiny_dota
    In Collection: O2DNet
    Config: configs/o2dnet_tiny_dota.py
    Metadata: {Training Data: DOTA-v1.0}
  - Name: o2dnet_tiny_ssdd
    In Collection: O2DNet
    Config: configs/o2dnet_tiny_ssdd.py
    Metadata: {Training Data: SSDD}
