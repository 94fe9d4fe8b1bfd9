"""The optical model, which is a package of its own."""

import json
from importlib import metadata
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ROOT

from o2dnet_mmrotate import Detector, InputError, shipped
from o2dnet_mmrotate.formats.classes import DOTA_V1
from o2dnet_mmrotate.workflows.synthetic import generate_scene


def test_its_two_files_are_one_small_model_of_dotas_classes():
    paths = shipped.model_path("aerial-dota"), shipped.checkpoint_path("aerial-dota")
    assert all(path.stat().st_size < 12e6 for path in paths)
    scene, _ = generate_scene(np.random.default_rng(0))
    exported, trained = (
        Detector.load(path, device="cpu").detect(scene, min_score=0) for path in paths
    )
    assert sorted(exported.classes) == sorted(trained.classes) == sorted(DOTA_V1)
    np.testing.assert_allclose(exported.corners[:3], trained.corners[:3], atol=0.1)
    assert len(exported) >= 3


def test_it_finds_oriented_objects_in_real_scenes(real_data):
    """A check of the files, and no score: it may have trained on these scenes."""
    scores = Detector.load("aerial-dota").evaluate(real_data / "dota-scenes")
    assert scores.per_class["ship"].ap50_area > 0.6


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ({"url": "file:///a.whl", "archive_info": {}}, "./packages/aerial-dota"),
        ({"url": ROOT.as_uri(), "dir_info": {}}, f"{ROOT.as_uri()}/packages/aerial-dota"),
        (
            {"url": "https://example.com/a.git", "vcs_info": {"vcs": "git", "commit_id": "ab"}},
            "'git+https://example.com/a.git@ab#subdirectory=packages/aerial-dota'",
        ),
    ],
)
def test_without_it_the_error_gives_the_pip_command(monkeypatch, source, wanted):
    monkeypatch.setattr(shipped, "find_spec", lambda _: None)
    installed = SimpleNamespace(read_text=lambda _: json.dumps(source))
    monkeypatch.setattr(metadata, "distribution", lambda _: installed)
    with pytest.raises(InputError, match="academic use only") as error:
        Detector.load("aerial-dota")
    assert str(error.value).endswith(f"pip install {wanted}")
