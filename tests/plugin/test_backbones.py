from copy import deepcopy

import pytest
import torch
from helpers import CONFIGS
from mmengine.config import Config
from mmengine.hub import get_config
from mmengine.model import convert_sync_batchnorm
from mmrotate.registry import MODELS
from torch import nn

from o2dnet_mmrotate.plugin.models import pruning
from o2dnet_mmrotate.plugin.models.dead_leaves import dead_leaves
from o2dnet_mmrotate.plugin.models.pruning import compress, narrow


def build(backbone, neck=None, **head):
    head = dict(type="MiddleLineHead", num_classes=2, heatmap_channels=8, line_channels=8, **head)
    return MODELS.build(dict(type="O2DNet", backbone=backbone, neck=neck, bbox_head=head))


def timm(name, **options):
    return dict(type="TimmBackbone", model_name=name, pretrained=False, **options)


RESNET = dict(type="mmdet.ResNet", depth=18)
ONE_STACK = dict(
    type="mmdet.HourglassNet", num_stacks=1, downsample_times=1, stage_channels=[8, 8],
    stage_blocks=[1, 1], feat_channel=8,
)  # fmt: skip


@pytest.mark.parametrize(
    ("backbone", "neck", "stride"),
    [
        (RESNET, None, 4),
        (RESNET, dict(type="mmdet.FPN", out_channels=16), 4),
        (dict(type="mmdet.CSPNeXt", widen_factor=0.125, deepen_factor=0.167), None, 8),
        (dict(type="mmdet.MobileNetV2", widen_factor=0.25), None, 4),
        (ONE_STACK, None, 4),
        (timm("mobilenetv4_conv_small", frozen_stride=4), None, 4),
        (timm("convnext_atto", min_stride=8), None, 8),
        (timm("swin_tiny_patch4_window7_224", max_stride=8, any_size=True), None, 4),
    ],
)
def test_any_backbone_fits_and_leaves_no_trainable_weight_unused(backbone, neck, stride):
    model = build(backbone, neck)
    assert model.bbox_head.stride == stride
    (features,) = model.extract_feat(torch.randn(2, 3, 64, 96))
    assert features.shape[2:] == (64 // stride, 96 // stride)
    features.sum().backward()
    trained = [(n, w) for n, w in model.named_parameters() if w.requires_grad and "head" not in n]
    assert len(trained) > 10
    assert [name for name, weight in trained if weight.grad is None] == []


def test_a_real_mismatch_names_both_sides():
    with pytest.raises(ValueError, match=r"neck.in_channels is \[1, 2\].*ResNet\) gives \[64, 128"):
        build(RESNET, dict(type="TopDownNeck", in_channels=[1, 2]))
    with pytest.raises(ValueError, match=r"bbox_head.stride is 8.*TopDownNeck\) gives 4"):
        build(RESNET, stride=8)


def test_frozen_layers_keep_their_weights_and_statistics():
    trunk = build(timm("resnet18", frozen_stride=4)).train().backbone.trunk
    assert not (trunk.layer1[1].bn2.training or trunk.layer1[1].conv2.weight.requires_grad)
    assert trunk.layer2[0].bn1.training and trunk.layer2[0].conv1.weight.requires_grad


def test_sync_batch_norm_does_not_change_what_a_timm_model_computes():
    model, image = build(timm("mobilenetv4_conv_small")).eval(), torch.randn(1, 3, 64, 64)
    (before,) = model.extract_feat(image)
    torch.testing.assert_close(convert_sync_batchnorm(model).eval().extract_feat(image)[0], before)


def test_a_neck_takes_a_width_for_each_level_and_repeats_the_last():
    neck = build(RESNET, dict(type="TopDownNeck", out_channels=(8, 16, 24), extra_levels=1)).neck
    widths = [(mixer.in_channels, mixer.out_channels) for mixer in neck.mixers]
    assert widths == [(8, 8), (16, 8), (24, 16), (24, 24), (24, 24)]


@pytest.mark.parametrize("depthwise", [False, True])
def test_compressing_makes_up_for_channels_that_only_repeat_others(depthwise, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(pruning, "STEPS", 20)
    between = [nn.Conv2d(6, 6, 3, groups=6), nn.BatchNorm2d(6), nn.ReLU()] * depthwise
    layers = [nn.Conv2d(3, 6, 3), nn.BatchNorm2d(6), nn.ReLU(), *between, nn.Conv2d(6, 4, 3)]
    whole, images = nn.Sequential(*layers, nn.BatchNorm2d(4)), dead_leaves(4, 96).flip(2)
    for weight in nn.Sequential(*layers[:-1]).parameters():
        weight.data = weight.data[[0, 0, 1, 1, 2, 2]]
    cut, fitted = deepcopy(whole), deepcopy(whole)
    narrow(cut, {"0": 3})
    compress(fitted, {"0": 3}, str(len(layers)))
    assert (fitted(images) - whole(images)).std() < 0.1 < (cut(images) - whole(images)).std()
    assert fitted[0].weight.shape[0] == fitted[-2].weight.shape[1] == 3
    cut.load_state_dict(fitted.state_dict())


def test_layers_before_the_imitated_one_learn_what_least_squares_cannot_give(monkeypatch):
    def error(steps):
        torch.manual_seed(0)
        monkeypatch.setattr(pruning, "STEPS", steps)
        layers = [nn.Conv2d(3, 12, 3, 2), nn.BatchNorm2d(12), nn.ReLU(), nn.Conv2d(12, 2, 1)]
        network, images = nn.Sequential(*layers, nn.BatchNorm2d(2)), dead_leaves(8, 96).flip(2)
        before = network(images)
        compress(network, {"0": 3}, "4")
        return (network(images) - before).std()

    assert error(150) < 0.8 * error(1)


@pytest.fixture(scope="module")
def cornernet(tmp_path_factory):
    config = get_config("mmdet::cornernet/cornernet_hourglass104_8xb6-210e-mstest_coco.py")
    weights = MODELS.build({**config.model, "_scope_": "mmdet"}).state_dict()
    for tensor in weights.values():
        tensor.add_(3)  # unlike any initial value
    path = tmp_path_factory.mktemp("cornernet") / "cornernet.pth"
    torch.save(dict(state_dict=weights), path)
    yield str(path), weights
    path.unlink()


@pytest.mark.parametrize("name", ["o2dnet_hg104_icdar2015.py", "o2dnet_hg104_coco.py"])
def test_every_backbone_tensor_loads_from_mmdets_cornernet(cornernet, name):
    path, weights = cornernet
    model = MODELS.build({**Config.fromfile(CONFIGS / name).model, "backbone_checkpoint": path})
    model.init_weights()
    ours = model.backbone.state_dict(prefix="backbone.")
    assert ours.keys() == {key for key in weights if key.startswith("backbone.")}
    assert all(torch.equal(tensor, weights[key]) for key, tensor in ours.items())


def test_a_checkpoint_of_another_backbone_is_refused(tmp_path):
    torch.save({"backbone.other": torch.zeros(1)}, tmp_path / "other.pth")
    model = build(RESNET)
    model.backbone_checkpoint = str(tmp_path / "other.pth")
    with pytest.raises(ValueError, match=r"other\.pth: lacks 120 of this backbone's 120 tensors"):
        model.init_weights()
