import cv2
import numpy as np
import pytest
from helpers import corners_of, write_files
from mmrotate.structures.bbox import QuadriBoxes

from o2dnet_mmrotate.plugin.data.dataset import OrientedDataset
from o2dnet_mmrotate.plugin.data.transforms import ObjectMosaic


@pytest.mark.parametrize("offset", [(0.0, 0.0), (1.0, 2.0)])
def test_mosaic_labels_stay_on_their_objects(offset):
    image = np.zeros((200, 200, 3), np.uint8)
    image[95:105, 90:110] = 150
    boxes = QuadriBoxes((corners_of((100, 100, 20, 10, 0)) - offset).reshape(1, 8).tolist())
    mosaic = ObjectMosaic(size=256, scale=0.8, object_share=1, label_offset=offset)
    np.random.seed(0)
    for _ in range(10):
        sample = dict(
            img=image,
            gt_bboxes=boxes,
            gt_bboxes_labels=np.array([0]),
            gt_ignore_flags=np.array([False]),
        )
        result = mosaic(sample)
        labelled = result["gt_bboxes"].numpy().reshape(-1, 4, 2).mean(1) + np.multiply(offset, 0.8)
        count, _, _, centres = cv2.connectedComponentsWithStats(
            np.uint8(result["img"][..., 0] > 50)
        )
        assert len(labelled) == 4
        if count == 5:  # none touch
            assert np.abs(centres[1:, None] + 0.5 - labelled).max(2).min(0).max() < 0.6


@pytest.mark.parametrize(("learn", "flags"), [(True, [0, 0, 0, 1]), (False, [0, 1, 0, 1])])
def test_difficult_objects_are_trained_on_by_default(tmp_path, learn, flags):
    rows = "\n".join(f"0 0 9 0 9 9 0 9 ship {difficulty}" for difficulty in range(4))
    write_files(tmp_path, {"a.png": (16, 16), "a.txt": rows, "unlabelled.png": (16, 16)})
    dataset = OrientedDataset(data_root=tmp_path, train_on_difficult=learn)
    assert len(dataset) == 1
    assert [item["ignore_flag"] for item in dataset.get_data_info(0)["instances"]] == flags
