import json
import shutil

import pytest
from helpers import detections_of, labels_of, write_files

from o2dnet_mmrotate.scoring.dota import score_dota
from o2dnet_mmrotate.scoring.icdar import score_icdar

BOXES = [(50 * n, 0, 20, 10, 0) for n in range(10)]
ROW = "0 0 20 0 20 10 0 10"


def ship_score(truth, found):
    return score_dota({"a": truth}, {"a": found}, ["ship", "boat"]).per_class["ship"]


def test_hit_duplicate_hit_gives_hand_worked_aps():
    found = detections_of(BOXES[0], BOXES[0], BOXES[1], scores=[0.9, 0.8, 0.7])
    score = ship_score(labels_of(*BOXES[:2]), found)
    assert score.ap50_area == pytest.approx((1 + 2 / 3) / 2)
    assert score.ap50_11point == pytest.approx((6 + 5 * 2 / 3) / 11)


def test_a_recall_of_three_tenths_misses_the_devkits_fourth_point():
    assert ship_score(labels_of(*BOXES), detections_of(*BOXES[:3])).ap50_11point == pytest.approx(
        3 / 11
    )


def test_a_match_needs_an_overlap_strictly_above_the_threshold():
    assert ship_score(labels_of(BOXES[0]), detections_of((0, 0, 10, 10, 0))).ap50_area == 0
    score = ship_score(labels_of(BOXES[0]), detections_of((0, 0, 15, 10, 0)))
    assert (score.ap50_area, score.ap75, score.ap50_95) == (1, 0, 0.5)


def test_difficult_objects_are_neither_owed_nor_false():
    truth = labels_of(*BOXES[:3], difficulty=[1, 0, 1])
    found = detections_of(BOXES[0], BOXES[0], BOXES[1], scores=[0.9, 0.8, 0.7])
    assert ship_score(truth, found).ap50_area == 1


def test_a_class_without_truth_stays_out_of_the_mean():
    found = detections_of(*BOXES[:2], labels=[0, 1])
    scores = score_dota({"a": labels_of(BOXES[0])}, {"a": found}, ["ship", "boat"])
    assert (scores.summary["map_area"], scores.without_truth) == (1, ("boat",))


def test_icdar_ignores_a_detection_mostly_on_an_unreadable_word():
    truth = labels_of(*BOXES[:3], difficulty=[0, 0, 3])
    found = detections_of(BOXES[0], BOXES[0], (100, 0, 4, 4, 0), BOXES[5])
    figures = score_icdar({"a": truth}, {"a": found}).summary
    assert figures == pytest.approx(dict(precision=1 / 3, recall=1 / 2, f1=0.4))


@pytest.mark.parametrize("detector", ["bbavectors", "yolov5-obb"])
def test_every_class_equals_the_devkit(o2dnet, real_data, detector):
    results = real_data / "dota-task1-results" / detector
    expected = json.loads((results / "expected.json").read_text())
    ours = o2dnet("score", real_data / "dota-scenes", results, "--json").json
    assert ours["per_class"].keys() == {*expected["classes_in_map"]}
    for name, score in ours["per_class"].items():
        theirs = expected["per_class"][name]
        assert score["ap50_11point"] == pytest.approx(theirs["ap_voc07_stable_sort"], abs=1e-6)
        assert score["ap50_area"] == pytest.approx(theirs["ap_area_stable_sort"], abs=1e-6)
    assert ours["map_11point"] == pytest.approx(expected["map_voc07_stable_sort"], abs=1e-6)
    assert ours["map_area"] == pytest.approx(expected["map_area_stable_sort"], abs=1e-6)


@pytest.mark.parametrize("detector", ["east", "pixellink"])
@pytest.mark.parametrize("truth", ["icdar2015", "icdar2015/test_gt"])
def test_icdar_equals_the_competitions_script(o2dnet, real_data, detector, truth):
    results = real_data / "icdar2015" / "results" / detector
    expected = json.loads(results.with_suffix(".expected.json").read_text())
    ours = o2dnet("score", real_data / truth, results, "--protocol", "icdar", "--json").json
    assert [ours["precision"], ours["recall"], ours["f1"]] == pytest.approx(
        [expected["precision"], expected["recall"], expected["hmean"]], abs=1e-6
    )


@pytest.fixture
def two_scenes(tmp_path):
    files = {"truth/a.txt": f"{ROW} ship 0", "truth/b c.txt": f"{ROW} ship 0"}
    return write_files(tmp_path, {**files, "results/Task1_Ship.txt": f"b c 0.9 {ROW}\n"})


def test_an_image_without_results_counts_as_missed_in_a_folder_or_a_zip(o2dnet, two_scenes):
    archive = shutil.make_archive(two_scenes / "zipped", "zip", two_scenes / "results")
    for results in (two_scenes / "results", archive):
        assert o2dnet("score", two_scenes / "truth", results, "--json").json["map_area"] == 0.5


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (f"c 0.9 {ROW}", "no labels for image 'c'"),
        (f"a__1__0___0 0.9 {ROW}", "it is a tile"),
        (f"a nan {ROW}", "not a finite number"),
        (f"a high {ROW}", "expected a number"),
        ("a 0.9 1 2 3 4", "expected an image, a score and 8"),
    ],
)
def test_a_bad_result_row_is_named(o2dnet, two_scenes, row, cause):
    write_files(two_scenes, {"results/Task1_Ship.txt": f"a 0.5 {ROW}\n\n{row}"})
    error = o2dnet("score", two_scenes / "truth", two_scenes / "results", fails=True).err
    assert "Task1_Ship.txt:3: " in error and cause in error


def test_images_without_labels_give_no_zeros(o2dnet, two_scenes):
    write_files(two_scenes, {"bare/a.png": (8, 8)})
    outcome = o2dnet("score", two_scenes / "bare", two_scenes / "results", fails=True)
    assert "has no labels" in outcome.err and not outcome.out
