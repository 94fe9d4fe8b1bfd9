custom_imports = dict(imports=["o2dnet_mmrotate.plugin"])
default_scope = "mmrotate"
runner_type = "ResumableRunner"
randomness = dict(seed=0)

default_hooks = dict(
    timer=dict(type="IterTimerHook"),
    logger=dict(type="LoggerHook", interval=50, log_metric_by_epoch=False),
    param_scheduler=dict(type="ParamSchedulerHook"),
    checkpoint=dict(type="CheckpointHook", by_epoch=False, interval=5000, max_keep_ckpts=3),
    finite=dict(type="FiniteLossHook"),
    settings=dict(type="ModelSettingsHook"),
    sampler_seed=dict(type="DistSamplerSeedHook"),
    visualization=dict(type="mmdet.DetVisualizationHook"),
)
env_cfg = dict(
    cudnn_benchmark=False,
    mp_cfg=dict(mp_start_method="fork", opencv_num_threads=0),
    dist_cfg=dict(backend="nccl"),
)
visualizer = dict(
    type="RotLocalVisualizer", vis_backends=[dict(type="LocalVisBackend")], name="visualizer"
)
log_processor = dict(type="LogProcessor", window_size=50, by_epoch=False)
log_level = "INFO"
load_from = None
resume = False

val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")

model = dict(
    type="O2DNet",
    data_preprocessor=dict(
        type="mmdet.DetDataPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        pad_size_divisor=32,
    ),
)

# Steps that every pipeline shares. The metrics read a sample's labels from `instances`.
# The stock inferencer looks for this loader by name. OrientedDataset reads with LoadRaster instead.
load_image = dict(type="LoadImageFromFile")
load_labels = dict(type="mmdet.LoadAnnotations", with_bbox=True, box_type="qbox")
# Upstream's mmdet would otherwise demand keys that only some pipelines give.
pack_train = dict(type="mmdet.PackDetInputs", meta_keys=("img_path", "ori_shape", "img_shape"))
pack_test = dict(
    type="PackTestInputs",
    meta_keys=(
        "img_id", "img_path", "ori_shape", "img_shape", "scale_factor", "instances", "labelled",
        "ground_scale",
    ),
)  # fmt: skip

train_dataloader = dict(
    num_workers=4,
    sampler=dict(type="InfiniteSampler", shuffle=True),
    dataset=dict(type="OrientedDataset", split="train"),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="OrientedDataset", split="val", test_mode=True),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="DOTASceneMetric")
test_evaluator = val_evaluator
