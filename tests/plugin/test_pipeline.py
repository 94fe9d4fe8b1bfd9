import pytest
from helpers import write_files
from mmengine.registry import DefaultScope

from o2dnet_mmrotate import InputError
from o2dnet_mmrotate.plugin.data.dataset import OrientedDataset

LOADERS = [dict(type="LoadRaster"), dict(type="mmdet.LoadAnnotations", box_type="qbox")]
MOSAIC = [dict(type="ObjectMosaic", size=128, object_share=1), dict(type="mmdet.PackDetInputs")]


@pytest.mark.parametrize(("learn", "flags"), [(True, [0, 0, 0, 1]), (False, [0, 1, 0, 1])])
def test_difficult_objects_are_trained_on_by_default(tmp_path, learn, flags):
    rows = "\n".join(f"0 0 9 0 9 9 0 9 ship {difficulty}" for difficulty in range(4))
    write_files(tmp_path, {"a.png": (16, 16), "a.txt": rows, "unlabelled.png": (16, 16)})
    dataset = OrientedDataset(data_root=tmp_path, train_on_difficult=learn)
    assert len(dataset) == 1
    assert [item["ignore_flag"] for item in dataset.get_data_info(0)["instances"]] == flags


def test_the_mosaic_reads_its_own_images_and_refuses_steps_that_it_would_undo(tmp_path):
    write_files(tmp_path, {"a.png": (64, 64), "a.txt": "20 20 40 20 40 30 20 30 ship"})
    with DefaultScope.overwrite_default_scope("mmrotate"):
        sample = OrientedDataset(data_root=tmp_path, pipeline=LOADERS + MOSAIC)[0]
        assert sample["inputs"].shape == (3, 128, 128)
        assert sample["data_samples"].gt_instances.is_hull.tolist() == [True] * 4
        with pytest.raises(InputError, match="put Resize after it"):
            resize = dict(type="mmdet.Resize", scale_factor=2.0)
            OrientedDataset(data_root=tmp_path, pipeline=[*LOADERS, resize, *MOSAIC])
