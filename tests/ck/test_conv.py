"""The real CK in the emulator, with the default set of instances."""

import pytest
import torch

import gfxemu
from gfxkernels.conv import ck
from gfxkernels.conv.ck import shapes
from gfxkernels.conv.selection import CK_INDEX, MIOPEN_3D_INDEX
from support.ck import channels_last, problem

pytestmark = pytest.mark.usefixtures("real_ck")


def run(case, arch="gfx942", config=None):
    case.out.fill_(torch.nan)
    with gfxemu.emulate(arch) as device:
        name = ck.conv(*case.args, config=config)
    case.assert_right()
    return name, device


def ask(question, case):
    with gfxemu.emulate("gfx942"):
        return question(*case.args)


def cropped(tensor):
    wider = torch.full([size + 1 for size in tensor.shape], torch.nan, dtype=tensor.dtype)
    view = channels_last(wider)[tuple(slice(size) for size in tensor.shape)]
    return view.copy_(tensor)


def misaligned(tensor):
    moved = tensor.movedim(1, -1)
    return tensor.new_empty(tensor.numel() + 1)[1:].view(moved.shape).copy_(moved).movedim(-1, 1)


def odd_unit_strides(tensor):
    strides = [
        7 if size == 1 else step
        for size, step in zip(tensor.shape, channels_last(tensor).stride(), strict=True)
    ]
    return torch.empty_strided(tensor.shape, strides, dtype=tensor.dtype).copy_(tensor)


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("arch", ["gfx90a", "gfx942", "gfx1100"])
def test_each_target_and_rank(arch, rank):
    name, device = run(problem(rank, c=5, k=7, groups=3), arch)
    assert name.startswith(f"{'wmma' if arch == 'gfx1100' else 'xdl'}_fp16_{rank}d_")
    (launch,) = device.launches
    assert "kernel_grouped_conv" in launch.kernel.name
    assert launch.cost["matrix"] > 0 and launch.kernel.lds_bytes > 0


def test_bf16():
    assert "_bf16_3d_" in run(problem(dtype=torch.bfloat16))[0]


@pytest.mark.parametrize("layout", [torch.Tensor.contiguous, cropped, misaligned])
def test_other_layouts_go_through_copies(layout):
    _, device = run(problem(layout=layout))
    assert len(device.launches) == 4


def test_strides_of_unit_axes_are_ignored():
    case = problem(2, n=1, c=1, k=1, size=2, taps=1, groups=1, layout=odd_unit_strides)
    assert len(run(case)[1].launches) == 1


def test_a_batch_past_the_offset_limit_takes_several_launches(monkeypatch):
    case = problem(2, n=5, c=8, k=8)
    monkeypatch.setattr(shapes, "MAX_BYTES", 2 * case.x[0].nbytes)
    assert len(run(case)[1].launches) == 3


def test_an_image_past_the_offset_limit_is_declined():
    one = torch.zeros(1, 1, 1, 1, dtype=torch.float16)
    image = one.expand(1, 1, 2**15, 2**15)
    with gfxemu.emulate("gfx942"), pytest.raises(NotImplementedError, match="2 GiB"):
        ck.conv(one.clone(), image, one, 2**15, 0, 1, 1)


@pytest.mark.parametrize(
    ("sizes", "reason"),
    [
        ({"dtype": torch.float32}, "GFXGATE_CK_INSTANCES widens"),
        ({"dtype": torch.bfloat16, "rank": 2}, "bf16 in 2D on gfx942"),
        ({"dtype": torch.float64}, "float64"),
        ({"n": 0}, "empty"),
    ],
)
def test_declines(sizes, reason):
    with pytest.raises(NotImplementedError, match=reason):
        ask(ck.conv, problem(**sizes))


def test_a_wrong_shape_is_an_error():
    case = problem()
    case.out = case.out[:, 1:]
    with pytest.raises(ValueError, match="out has shape"):
        ask(ck.conv, case)


def test_ck_decides_which_instances_are_valid():
    counts = [len(ask(ck.candidates, problem(c=c, k=k))) for c, k in ((8, 24), (6, 24), (8, 7))]
    assert counts == [3, 2, 1]
    wide = max(ask(ck.candidates, problem()), key=lambda instance: instance.vectors)
    with pytest.raises(NotImplementedError, match="does not take"):
        run(problem(c=5), config=wide)


def test_every_candidate_is_right_and_the_pick_costs_least():
    case = problem(c=16, k=72)
    candidates = ask(ck.candidates, case)
    costs = {each: run(case, config=each)[1].cost["instructions"] for each in candidates}
    assert costs[ask(ck.choose, case)] == min(costs.values()) < costs[candidates[0]]


def test_the_index_counts_valid_instances(monkeypatch):
    case = problem(c=6)
    for index, instance in enumerate(ask(ck.candidates, case)):
        monkeypatch.setenv(CK_INDEX, str(index))
        assert run(case)[0] == str(instance)
    for value, complaint in (("2", "0 to 1"), ("-1", "0 to 1"), ("fast", "whole number")):
        monkeypatch.setenv(CK_INDEX, value)
        with pytest.raises(ValueError, match=f"{CK_INDEX}.*{complaint}"):
            ask(ck.choose, case)


def test_miopens_variable_keeps_its_meaning(monkeypatch):
    case = problem()
    candidates, pick = ask(ck.candidates, case), ask(ck.choose, case)
    assert pick not in (candidates[0], candidates[2])
    monkeypatch.setenv(MIOPEN_3D_INDEX, "0")
    assert ask(ck.choose, case) == pick
    monkeypatch.setenv(MIOPEN_3D_INDEX, "3")
    with pytest.warns(UserWarning, match="out of range"):
        assert ask(ck.choose, case) == pick
    monkeypatch.setenv(MIOPEN_3D_INDEX, "2")
    assert ask(ck.choose, case) == candidates[2]
    monkeypatch.setenv(CK_INDEX, "0")
    assert ask(ck.choose, case) == candidates[0]


@pytest.mark.filterwarnings("error")
def test_miopens_variable_is_for_3d_only(monkeypatch):
    monkeypatch.setenv(MIOPEN_3D_INDEX, "2")
    assert ask(ck.choose, problem(2)).rank == 2
