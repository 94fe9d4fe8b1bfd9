"""Checkpoints in torch's old format, as publish_model.py writes them."""

import os

import pytest
import torch

from o2dnet_mmrotate import InputError
from o2dnet_mmrotate.plugin.engine.checkpoints import read_checkpoint


def saved(path, content):
    torch.save(content, path, _use_new_zipfile_serialization=False)
    return path


def test_every_kind_of_tensor_and_view_comes_back(tmp_path):
    grid = torch.arange(24.0).view(2, 3, 4)
    tensors = {str(kind): grid.to(kind) for kind in (torch.bfloat16, torch.bool, torch.int64)}
    tensors.update(turned=grid.mT, part=grid[1, 1:], one=torch.tensor(3), none=torch.zeros(0))
    tensors.update(torch.nn.BatchNorm2d(2).state_dict())
    read = read_checkpoint(saved(tmp_path / "a.pth", {"state_dict": tensors, "meta": ["é", 1.5]}))
    torch.testing.assert_close(read["state_dict"], tensors, rtol=0, atol=0)
    assert read["meta"] == ["é", 1.5]


def test_a_file_that_is_cut_off_is_refused_wherever_it_ends(tmp_path):
    whole = saved(tmp_path / "a.pth", {"a": torch.ones(9), "b": torch.ones(3)}).read_bytes()
    for end in range(0, len(whole), 7):
        (tmp_path / "a.pth").write_bytes(whole[:end])
        with pytest.raises(InputError, match="cut off"):
            read_checkpoint(tmp_path / "a.pth")


def test_code_is_not_run(tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(InputError, match="holds code"):
        read_checkpoint(saved(tmp_path / "a.pth", {"meta": Maker()}))
    assert not (tmp_path / "made").exists()
