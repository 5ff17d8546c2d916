"""The cost counters."""

import pytest
import torch
import triton
import triton.language as tl

import gfxemu
from gfxemu.records import INSTRUCTION_CLASSES
from support.emulated import (
    TARGETS,
    copy_kernel,
    gemm,
    gemm_inputs,
    locked_sum_kernel,
    run_text,
    scatter_kernel,
)


@triton.jit
def polling_kernel(out, flags):
    me = tl.program_id(0)
    if me > 0:
        while tl.load(flags + me - 1, cache_modifier=".cv", volatile=True) == 0:
            pass
    tl.store(out + me, me)
    tl.atomic_xchg(flags + me, 1)


def ints(count):
    return torch.zeros(count, dtype=torch.int32)


WORKLOADS = {
    "gemm": lambda: gemm(*gemm_inputs()),
    "lock": lambda: locked_sum_kernel[(6,)](torch.zeros(256), ints(1), torch.ones(6, 256), 256),
    "poll": lambda: polling_kernel[(6,)](ints(6), ints(6), num_warps=1),
    "retries": lambda: scatter_kernel[(3,)](
        torch.zeros(40).half(), torch.arange(700) % 37, torch.ones(700).half(), 700, 256
    ),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("workload", WORKLOADS)
def test_cost_is_the_same_for_every_seed_and_setting(target, workload):
    costs = []
    for options in ({}, {"seed": 1}, {"seed": 2, "sanitize": False}):
        with gfxemu.emulate(target, **options) as device:
            WORKLOADS[workload]()
        costs.append(device.cost)
    assert costs[0] == costs[1] == costs[2]
    assert costs[0]["instructions"] == sum(costs[0][unit] for unit in INSTRUCTION_CLASSES) > 0


def test_narrower_vectors_take_more_transactions():
    counts = []
    for block in (2048, 1024):
        with gfxemu.emulate("gfx942") as device:
            copy_kernel[(4096 // block,)](torch.zeros(4096).half(), torch.ones(4096).half(), 4096, block)
        counts.append(device.cost["transactions"])
    assert counts == [256, 512]


@pytest.mark.parametrize(
    ("shift", "transactions", "conflicts"), [(2, 16, 0), (3, 16, 2), (5, 32, 14), (7, 64, 62)]
)
def test_counters_follow_the_stride(shift, transactions, conflicts):
    code = f"v_lshlrev_b32_e32 v2, {shift}, v0\nglobal_store_dword v2, v0, s[4:5]\nds_write_b32 v2, v0"
    cost = run_text(code, ints(2048), lds=8192, workgroups=3).cost
    assert (cost["transactions"], cost["bank_conflicts"]) == (3 * transactions, 3 * conflicts)
    assert (cost["instructions"], cost["vmem"], cost["lds"], cost["smem"]) == (21, 3, 3, 3)


def test_counting_can_be_left_out():
    cost = run_text("global_store_dword v1, v0, s[4:5]", ints(64), count=False).cost
    assert (cost["instructions"], cost["transactions"]) == (5, 0)
