"""The export of fixed shapes, and the manual's account of how to decode it."""

import re
from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np
import onnx
import openvino
import pytest
import torch
from helpers import CONFIGS, ROOT, STORED
from imagery import radar
from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmrotate.registry import MODELS

import o2dnet_mmrotate.plugin  # noqa: F401
from o2dnet_mmrotate import Detector
from o2dnet_mmrotate.core import decoding, levels
from o2dnet_mmrotate.core.decoding import Votes
from o2dnet_mmrotate.core.levels import Levels
from o2dnet_mmrotate.plugin.engine.checkpoints import open_checkpoint, save_model
from o2dnet_mmrotate.plugin.engine.export import write_onnx
from o2dnet_mmrotate.rasters.images import write_image
from o2dnet_mmrotate.runtime.decoders import Decoder
from o2dnet_mmrotate.runtime.settings import ResizeRule
from o2dnet_mmrotate.runtime.static.network import dense_votes
from o2dnet_mmrotate.scenes import agreement
from o2dnet_mmrotate.scoring.dota import score_dota
from o2dnet_mmrotate.workflows.export import export
from o2dnet_mmrotate.workflows.synthetic import CLASSES, generate_scene

MANUAL = (ROOT / "docs/deployment.md").read_text()
MODEL, CHECKPOINT = STORED / "format_1/model.onnx", STORED / "format_1/model.pth"
PIXELS, LABELS = generate_scene(np.random.default_rng(7), 320)
# Each is marked as supported in onnx-tensorrt's docs/operators.md for TensorRT 8.5.
TENSORRT = {
    *("Abs", "Add", "ArgMax", "Cast", "Clip", "Concat", "Conv", "Div", "Equal", "Exp", "Floor"),
    *("Gather", "GatherElements", "Gemm", "Greater", "GreaterOrEqual", "Identity", "Less", "Log"),
    *("MatMul", "Max", "MaxPool", "Min", "Mod", "Mul", "Neg", "Pad", "Pow", "Reciprocal"),
    *("ReduceMax", "Relu", "Reshape", "Resize", "Sigmoid", "Slice", "Split", "Sub", "Transpose"),
    "Where",
}


def outputs_by_runtime(path, images):
    net = cv2.dnn.readNetFromONNX(str(path))
    net.setInput(images)
    compiled = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return [
        Detector.load(path).network.session.run(None, {"images": images}),
        net.forward(["scores", "labels", "offsets"]),
        compiled(images).to_tuple(),
    ]


def check_portable(usual, static, pixels):
    """Gives the usual graph's votes and each runtime's."""
    export(usual, static, static_wh=pixels.shape[1::-1])
    model = onnx.shape_inference.infer_shapes(onnx.load(static), strict_mode=True)
    assert {node.op_type for node in model.graph.node} <= TENSORRT
    assert [(one.domain, one.version) for one in model.opset_import] == [("", 17)]
    ends = [*model.graph.input, *model.graph.output]
    assert {end.type.tensor_type.elem_type for end in ends} == {onnx.TensorProto.FLOAT}
    for tensor in [*ends, *model.graph.value_info]:
        assert all(side.dim_value for side in tensor.type.tensor_type.shape.dim)
    network = Detector.load(static).network
    runs = outputs_by_runtime(static, network.as_input(pixels))
    votes = [dense_votes(*(output[0] for output in outputs)) for outputs in runs]
    return Detector.load(usual).network.votes(pixels), votes


@pytest.mark.parametrize(
    ("model", "pixels"),
    [
        (MODEL, PIXELS[:150, :203]),
        ("ships-sar", np.dstack([radar((256, 96), (60, 50), (250, 88))] * 3)),
    ],
)
def test_every_runtime_gives_the_usual_exports_boxes(tmp_path, model, pixels):
    usual, votes = check_portable(model, tmp_path / "static.onnx", pixels)
    boxes, labels, scores = Decoder().boxes(usual, 8)
    assert len(boxes) >= 2
    for own in votes:
        theirs = Decoder().boxes(own, 8)
        np.testing.assert_allclose(theirs[0], boxes, atol=0.01)
        np.testing.assert_allclose(theirs[2], scores, atol=1e-4)
        assert theirs[1].tolist() == labels.tolist()


SMALL_HOURGLASS = dict(stage_channels=[8] * 6, stage_blocks=[1] * 6, feat_channel=8)


@pytest.mark.parametrize(
    ("config", "backbone", "hulls"),
    [
        ("o2dnet_tiny_dota", dict(pretrained=False), "horizontal"),
        ("o2dnet_tiny_dota", dict(pretrained=False), "discs"),
        ("o2dnet_r18_dota", dict(pretrained=False), None),
        ("o2dnet_hg104_dota", SMALL_HOURGLASS, None),
    ],
)
def test_each_kind_of_head_keeps_each_cells_three_hottest_classes(
    tmp_path, config, backbone, hulls
):
    network = Config.fromfile(CONFIGS / f"{config}.py").to_dict()["model"]
    network["backbone"].update(backbone)
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope("mmrotate"), torch.no_grad():
        model = MODELS.build(network)
        head, pixels = model.bbox_head, PIXELS[:128, :128]
        for weight in head.output_weights():
            weight += 0.05 * torch.randn_like(weight)
        head.horizontal.fill_(hulls == "horizontal")
        if hulls == "discs":
            head.hulls.logits[::2] = 3
        bgr = torch.from_numpy(pixels[..., ::-1].copy()).permute(2, 0, 1)
        inputs = model.eval().data_preprocessor({"inputs": [bgr]})["inputs"]
        for norm in filter(lambda part: hasattr(part, "running_mean"), model.modules()):
            norm.train().momentum = 1  # learns this image's statistics in one pass
        model.extract_feat(torch.cat([inputs, inputs.flip(2), inputs.flip(3), -inputs]))
        model.eval()
        last = head.heatmaps[-1][-1]  # makes about a fifth of all the maps foreground
        logits = head(model.extract_feat(inputs))[0][-1] - last.bias.view(1, -1, 15, 1, 1)
        last.weight /= logits.std()
        last.bias[:] = np.log(head.decoder.threshold) - (logits / logits.std()).quantile(0.8)
        heat = head(model.extract_feat(inputs))[0][-1][0].amax(0).numpy()
    settings = replace(open_checkpoint(CHECKPOINT)[1], classes=tuple("abcdefghijklmno"), network={})
    write_onnx(model, settings, tmp_path / "usual.onnx")
    usual, votes = check_portable(tmp_path / "usual.onnx", tmp_path / "static.onnx", pixels)

    hottest = np.full(heat.shape, -np.inf)
    place = usual.labels, usual.xy[:, 1], usual.xy[:, 0]
    hottest[place] = heat[place]
    kept = ((hottest[:, place[1], place[2]] > heat[place]).sum(0)) < 3
    assert kept.sum() > 100 and not kept.all()
    for own in votes:
        assert own.labels.tolist() == usual.labels[kept].tolist()
        np.testing.assert_array_equal(own.xy, usual.xy[kept])
        np.testing.assert_allclose(own.scores, usual.scores[kept], atol=1e-3)
        np.testing.assert_allclose(own.offsets, usual.offsets[kept], atol=5e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("size_wh", "changes"),
    [
        ((384, 352), {}),
        ((224, 160), {}),
        ((256, 256), dict(sizing=ResizeRule(fit=(320, 320)))),
        ((192, 192), dict(sizing=ResizeRule(0.9), levels=Levels((1, 0.5), 200), offset=(0.5, 0))),
    ],
)
def test_a_static_model_detects_in_an_image_of_any_size(tmp_path, size_wh, changes):
    model, settings = open_checkpoint(CHECKPOINT)
    save_model(tmp_path / "a.pth", model.state_dict(), replace(settings, **changes))
    export(tmp_path / "a.pth", tmp_path / "static.onnx", static_wh=size_wh)
    usual, static = (
        Detector.load(tmp_path / name).detect(PIXELS) for name in ("a.pth", "static.onnx")
    )
    before, after = (
        score_dota({"a": LABELS}, {"a": one}, CLASSES).summary for one in (usual, static)
    )
    assert (
        after["map_area"] > before["map_area"] - 0.03 > 0.7 and abs(len(static) - len(usual)) <= 1
    )


def test_padding_is_what_the_usual_graph_pads_with(o2dnet, tmp_path):
    o2dnet("export", MODEL, "--static", 224, 160, "--out", tmp_path / "static.onnx")
    usual, static = (
        Detector.load(path).detect(PIXELS[:140, :203]) for path in (MODEL, tmp_path / "static.onnx")
    )
    np.testing.assert_allclose(static.corners, usual.corners, atol=0.01)
    write_image(tmp_path / "a.png", PIXELS[:140, :203])
    said = o2dnet("detect", tmp_path / "static.onnx", tmp_path / "a.png", "--out", tmp_path).out
    assert said.startswith(f"{len(usual)} objects") and len(usual) > 3


def test_what_cannot_be_made_static_is_refused(o2dnet, tmp_path):
    def error(model, width=64, height=64):
        arguments = ("export", model, "--out", tmp_path / "b.onnx", "--static", width, height)
        return o2dnet(*arguments, fails=True).err

    assert "64 px or more" in error(MODEL, 63) and "2,048 px squared" in error(MODEL, 4000, 4000)
    export(MODEL, tmp_path / "static.onnx", static_wh=(64, 64))
    assert "static.onnx: is static" in error(tmp_path / "static.onnx")
    export(MODEL, tmp_path / "int8.onnx", STORED / "format_1/scene.png")
    assert "int8.onnx: is 8-bit" in error(tmp_path / "int8.onnx")
    assert not (tmp_path / "b.onnx").exists()


def manual_table(first_heading):
    rows = re.search(rf"^\| {first_heading} \|.*\n.*\n((?:\|.*\n)+)", MANUAL, re.M)[1]
    return [re.split(r" \| |, ", row.strip("| ")) for row in rows.splitlines()]


CONSTANTS = {name.strip("`"): float(value) for name, value in manual_table("Constant")}


def test_the_manual_has_the_codes_constants_and_its_worked_example_holds():
    in_code = {**vars(decoding), **vars(levels), **vars(agreement)}
    assert {name: in_code[name] for name in CONSTANTS} == CONSTANTS
    given, expected = (np.array(manual_table(name), float) for name in ("Column", "Score"))
    xy = given[:, :2].astype(int)
    votes = Votes(np.zeros(len(given), int), xy, given[:, 2], given[:, 3:].reshape(-1, 4, 2))
    boxes, _, scores = Decoder().boxes(votes, 8)
    found = np.column_stack([scores, boxes[:, :4], np.degrees(boxes[:, 4])])
    np.testing.assert_allclose(found, expected, atol=1e-3)


def ported(scores, offsets):
    """The manual's steps 1 to 5, word for word, for one class's votes by (column, row)."""

    def cross(u, v):
        return u[0] * v[1] - u[1] * v[0]

    def rank(cell):
        return scores[cell], -cell[1], -cell[0]

    def agree(one, other, within):
        voter, holder = sorted((one, other), key=rank)
        p, a, b = boxes[holder]
        area = max(abs(cross(a, b)), 1e-12)
        step, *halves = (
            np.abs([cross(v, b), cross(v, a)]) / area for v in boxes[voter] - [p, 0 * p, 0 * p]
        )
        reach = sum(halves)
        shared = np.maximum(0, np.minimum(1, step + reach) - np.maximum(-1, step - reach)).prod()
        least = CONSTANTS["SURE_IOU"] * scores[voter] ** CONSTANTS["SURE_EXPONENT"]
        return max(step) <= within and shared / (4 + 4 * reach.prod() - shared) >= least

    def touching(cell):
        around = ((cell[0] + x, cell[1] + y) for x in (-1, 0, 1) for y in (-1, 0, 1))
        return [other for other in around if other in scores]

    def peak_of(cell):
        higher = [one for one in touching(cell) if rank(one) > rank(cell) and agree(one, cell, 1)]
        return peak_of(max(higher, key=rank)) if higher else cell

    boxes = {
        cell: np.array([np.add(cell, 0.5) + e.mean(0), (e[0] - e[1]) / 2, (e[2] - e[3]) / 2])
        for cell, e in offsets.items()
    }
    group = {cell: peak_of(cell) for cell in scores}
    pairs = {(group[cell], group[other]) for cell in scores for other in touching(cell)}
    for one, other in combinations({*group.values()}, 2):
        (x, y), (other_x, other_y) = boxes[one][0], boxes[other][0]
        if abs(x - other_x) <= 1 and abs(y // 1 - other_y // 1) <= 1:
            pairs.add((one, other))
    for one, other in filter(lambda pair: agree(*pair, 0.5), pairs):
        lower, higher = sorted((group[one], group[other]), key=rank)
        group = {cell: higher if best == lower else best for cell, best in group.items()}
    for best in {*group.values()}:
        (_, A, B), members, aligned = boxes[best], [c for c in scores if group[c] == best], []
        for p, a, b in map(boxes.get, members):
            if abs(b @ A) + abs(a @ B) > abs(a @ A) + abs(b @ B):
                a, b = b, a
            aligned.append([p, -a if a @ A < 0 else a, -b if b @ B < 0 else b])
        weights = [scores[cell] ** CONSTANTS["VOTE_EXPONENT"] for cell in members]
        yield [scores[best], *np.average(aligned, 0, weights).ravel()]


def test_a_port_from_the_manual_gives_our_objects(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export(MODEL, tmp_path / "static.onnx", static_wh=(320, 320))
    write_image(tmp_path / "tile.png", PIXELS)
    exec(re.search(r"```python(.*?)```", MANUAL, re.S)[1], names := {})
    theirs = []
    for label in range(3):
        slots = np.argwhere((names["scores"] > 0) & (names["labels"] == label))
        scores, offsets = (
            {(at[3], at[2]): names[name][tuple(at)] for at in slots}
            for name in ("scores", "offsets")
        )
        theirs += ported(scores, {cell: e.reshape(4, 2) for cell, e in offsets.items()})
    ours = decoding.decode_uphill(Detector.load(MODEL).network.votes(PIXELS))
    ours = np.column_stack([ours.scores, ours.lines.centre, ours.lines.halves.reshape(-1, 4)])
    assert len(ours) > 20
    np.testing.assert_allclose(sorted(theirs), sorted(ours.tolist()), atol=1e-3)
