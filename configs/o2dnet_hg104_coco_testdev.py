# `mim test` writes work_dirs/coco_testdev.bbox.json for COCO's server.
_base_ = "o2dnet_hg104_coco.py"

images = "annotations/image_info_test-dev2017.json"

test_dataloader = dict(dataset=dict(ann_file=images, data_prefix=dict(img="test2017")))
test_evaluator = dict(
    ann_file=f"{_base_.data_root}/{images}",
    format_only=True,
    outfile_prefix="work_dirs/coco_testdev",
)
