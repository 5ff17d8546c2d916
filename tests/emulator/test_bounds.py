"""Reads and writes outside the tensors of a launch."""

import mmap

import pytest
import torch
import triton
import triton.language as tl

import gfxemu
from support.emulated import ONE_OF_EACH_WAVE_SIZE, TARGETS, copy_kernel, run_text, scatter_kernel


@triton.jit(do_not_specialize=["first", "load_stride", "store_stride"])
def strided_kernel(dst, src, first, load_stride: tl.int64, store_stride: tl.int64):
    rows, columns = tl.arange(0, 4)[:, None], first + tl.arange(0, 8)[None, :]
    tl.store(dst + rows * store_stride + columns, tl.load(src + rows * load_stride + columns))


@triton.jit
def shifted_kernel(dst, src):
    i = tl.arange(0, 64)
    tl.store(dst + i, tl.where(i > 0, tl.load(src + (i - 1)), 0.0))


@pytest.mark.parametrize("target", ONE_OF_EACH_WAVE_SIZE)
@pytest.mark.parametrize(("short", "kind"), [("src", "out-of-bounds-read"), ("dst", "out-of-bounds-write")])
def test_one_element_past_a_view_inside_its_storage(target, short, kind):
    whole = {"dst": torch.zeros(400), "src": torch.rand(400)}
    with gfxemu.emulate(target) as device:
        copy_kernel[(2,)](**whole, n=301, BLOCK=256)
        assert torch.equal(whole["dst"][:301], whole["src"][:301])
        with pytest.raises(gfxemu.Fault) as caught:
            copy_kernel[(2,)](**whole | {short: whole[short][:300]}, n=301, BLOCK=256)
    assert caught.value.kind == kind
    assert len(device.launches) == 2
    wave, lane = divmod(44 // (64 // device.arch.wave_size), device.arch.wave_size)
    for part in (
        f"0 bytes past the end of argument `{short}`",
        "kernel copy_kernel",
        "emulated.py:",
        "instruction: buffer_",
        f"workgroup (1, 0, 0), wave {wave}, lane {lane}",
    ):
        assert part in str(caught.value)


def test_read_before_the_start_whose_value_is_discarded():
    with (
        gfxemu.emulate("gfx942"),
        pytest.raises(gfxemu.Fault, match="4 bytes before the start of argument `src`"),
    ):
        shifted_kernel[(1,)](torch.zeros(64), torch.zeros(64))


def test_gaps_of_a_strided_view_may_be_read_but_not_written():
    src, dst = torch.rand(4, 16)[:, :8], torch.zeros(4, 16)
    with gfxemu.emulate("gfx942"):
        strided_kernel[(1,)](dst[:, :8], src, 0, 16, 16)
        assert torch.equal(dst[:, :8], src)
        strided_kernel[(1,)](dst[:, :8], src, 0, 12, 16)
        with pytest.raises(gfxemu.Fault, match="no element there") as caught:
            strided_kernel[(1,)](dst[:, :8], src, 0, 16, 12)
    assert caught.value.kind == "out-of-bounds-write"
    assert not dst[:, 8:].any()


def test_strides_past_four_gigabytes(tmp_path):
    stride = (1 << 30) + 16
    with (tmp_path / "sparse").open("w+b") as file:
        file.truncate(16 * stride)
        storage = torch.frombuffer(mmap.mmap(file.fileno(), 0), dtype=torch.float32)
    far, src, back = storage.as_strided((4, 8), (stride, 1)), torch.rand(4, 8), torch.zeros(4, 8)
    with gfxemu.emulate("gfx942"):
        strided_kernel[(1,)](far, src, 0, 8, stride)
        strided_kernel[(1,)](back, far, 0, stride, 8)
        with pytest.raises(gfxemu.Fault, match="out-of-bounds-write"):
            strided_kernel[(1,)](far, src, 0, 8, stride % (1 << 30))
    assert torch.equal(back, src)


@pytest.mark.parametrize("sanitize", [True, False])
@pytest.mark.parametrize("high_word", [0, 0x7FFF, 0x7FFFFFFF, 0xFFFFFFFF])
@pytest.mark.parametrize(
    "access",
    [
        "global_load_dword v2, v1, s[4:5]",
        "global_store_dword v1, v0, s[4:5]",
        "global_atomic_add v1, v0, s[4:5]",
        "s_load_dword s8, s[4:5], 0x0",
    ],
)
def test_a_wild_address_never_crashes(sanitize, high_word, access):
    with pytest.raises(gfxemu.Fault, match="out-of-bounds"):
        run_text(f"s_mov_b32 s4, 16\ns_mov_b32 s5, {high_word}\n{access}", torch.zeros(64), sanitize=sanitize)


@pytest.mark.parametrize("target", TARGETS)
def test_16_bit_atomics_may_span_but_not_change_a_neighbour(target):
    storage = torch.full((8,), 7.0, dtype=torch.float16)
    out, src = storage[1:5], torch.ones(9, dtype=torch.float16)
    index = torch.tensor([0, 3, 3, 0, 1, 2, 3, 3, 3])
    with gfxemu.emulate(target):
        scatter_kernel[(1,)](out, index, src, 9, 256)
        assert storage.tolist() == [7, 9, 8, 8, 12, 7, 7, 7]
        with pytest.raises(gfxemu.Fault, match="out-of-bounds-write"):
            scatter_kernel[(1,)](out, index + 1, src, 9, 256)
    assert storage[5] == 7


def test_a_descriptor_with_a_real_size_masks_each_word():
    out = torch.arange(1, 9, dtype=torch.int32)
    code = """
        s_mov_b32 s6, 12
        s_mov_b32 s7, 0x20000
        buffer_load_dwordx4 v[4:7], off, s[4:7], 0
        s_waitcnt vmcnt(0)
        global_store_dwordx4 v1, v[4:7], s[4:5] offset:16
    """
    run_text(code, out, threads=1)
    assert out.tolist() == [1, 2, 3, 4, 1, 2, 3, 0]


def test_without_named_tensors_reads_are_checked_against_the_storage():
    storage = torch.arange(8, dtype=torch.int32)
    code = """
        s_load_dwordx2 s[4:5], s[0:1], 0x0
        s_waitcnt lgkmcnt(0)
        global_load_dword v1, v0, s[4:5] offset:{}
        s_waitcnt vmcnt(0)
        global_store_dword v0, v1, s[4:5] offset:{}
        s_endpgm
    """
    with gfxemu.emulate("gfx942") as device:
        address = storage[:2].data_ptr().to_bytes(8, "little")

        def move(source, target):
            program = gfxemu.Program(code.format(source, target), gfxemu.Descriptor("move"), "gfx942")
            device.launch(program, (1,), (1,), address)

        move(28, 4)
        assert storage[1] == 7
        with pytest.raises(gfxemu.Fault, match="out-of-bounds-read"):
            move(32, 4)
        with pytest.raises(gfxemu.Fault, match="out-of-bounds-write"):
            move(0, 8)
