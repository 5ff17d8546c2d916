"""Costs and timings against their baselines."""

import math
import random

import pytest

from gfxgate.gating import Outcome
from gfxgate.policy import Policy, Threshold
from gfxgate.results import Kernel, Stage, Status
from support.gate_runs import CARD, checked, counted, judge, quiet, run_of, summary, timed


def on_card(*results, **fields):
    return run_of(*results, **{"device": CARD} | fields)


QUIET = on_card(timed(*quiet()))
NOISY = on_card(timed(100, 109, 93, 104, 96, spread=0.08))


@pytest.mark.parametrize(
    ("result", "outcome", "reason"),
    [
        (counted(1050, 105), Outcome.PASS, ""),
        (counted(1051), Outcome.FAIL, "costlier"),
        (counted(500, 106), Outcome.FAIL, "costlier"),
        (counted(900), Outcome.PASS, "cheaper"),
        (counted(kernels=(Kernel("k", spills=1),)), Outcome.FAIL, "new-spills"),
        (counted(cost={"instructions": 1000, "transactions": 100, "conflicts": 99}), Outcome.PASS, ""),
        (counted(cost={"instructions": 1000}), Outcome.NO_VERDICT, "bad-measurement"),
        (counted(0, 0), Outcome.NO_VERDICT, "bad-measurement"),
        (checked("small", stage=Stage.PERF), Outcome.NO_VERDICT, "bad-measurement"),
    ],
)
def test_cost(result, outcome, reason):
    [row] = judge(run_of(counted()), run_of(result)).rows
    assert (row.outcome, row.reason) == (outcome, reason)


def test_a_row_says_what_changed():
    before = counted(path="tiled", kernels=(Kernel("k", vgprs=64),))
    after = counted(2000, path="general", kernels=(Kernel("k", vgprs=96),))
    [row] = judge(run_of(before), run_of(after)).rows
    assert row.details == (
        "another kernel was chosen: tiled -> general",
        "k: vgprs 64 -> 96",
        "instructions 1,000 -> 2,000",
    )


def test_the_last_matching_threshold_wins():
    policy = Policy(thresholds=(Threshold("gemm/*", time=0.5, cost=0.5), Threshold("small", cost=0.01)))
    assert judge(run_of(counted()), run_of(counted(1020)), policy).exit_code == 1
    assert judge(QUIET, on_card(timed(120)), policy).exit_code == 0


def test_another_compiler_is_judged_only_on_purpose():
    before, after = run_of(counted()), run_of(counted(2000), compiler="triton 3.8.0")
    verdict = judge(before, after, sources=["my results.json"])
    assert summary(verdict) == (3, ["other-compiler"])
    assert "gfxgate baseline accept 'my results.json' --reason" in verdict.reasons[0].hint
    assert summary(judge(before, after, across_compilers=True)) == (1, ["costlier"])


def test_another_model_of_card_is_never_compared():
    verdict = judge(QUIET, on_card(timed(100), device="AMD Instinct MI325X"), across_compilers=True)
    assert (verdict.exit_code, verdict.rows[0].reason) == (3, "other-device")


@pytest.mark.parametrize(
    ("card", "expected"),
    [
        (timed(100), (0, [])),
        (timed(110), (1, ["costlier", "slower"])),
        (timed(100, family="conv"), (1, ["costlier"])),
    ],
)
def test_a_clean_timing_of_the_same_kernel_outranks_cost(card, expected):
    before = [run_of(counted()), on_card(timed(*quiet(), family=card.family))]
    code, reasons = summary(judge(before, [run_of(counted(2000)), on_card(card)]))
    assert (code, sorted(reasons)) == expected


@pytest.mark.parametrize(
    ("before", "result", "outcome", "reason"),
    [
        (QUIET, timed(101.5), Outcome.PASS, ""),
        (QUIET, timed(103), Outcome.FAIL, "slower"),
        (QUIET, timed(95), Outcome.PASS, "faster"),
        (QUIET, timed(130, spread=0.3), Outcome.NO_VERDICT, "too-noisy"),
        (QUIET, timed(130, 130.5, 129.8, spread=0.3), Outcome.FAIL, "slower"),
        (QUIET, timed(130, 100.1, 99.9), Outcome.PASS, ""),
        (QUIET, timed(110, disturbed="throttled"), Outcome.NO_VERDICT, "disturbed"),
        (QUIET, timed(100, disturbed="throttled"), Outcome.PASS, ""),
        (NOISY, timed(100, spread=0.08), Outcome.NO_VERDICT, "too-noisy"),
        (NOISY, timed(115, spread=0.08), Outcome.NO_VERDICT, "too-noisy"),
        (NOISY, timed(200, spread=0.08), Outcome.FAIL, "slower"),
        (NOISY, timed(50, spread=0.08), Outcome.PASS, "faster"),
        *((QUIET, timed(bad), Outcome.NO_VERDICT, "bad-measurement") for bad in (0, -1, math.nan, math.inf)),
        (QUIET, timed(), Outcome.NO_VERDICT, "bad-measurement"),
    ],
)
def test_timing(before, result, outcome, reason):
    verdict = judge(before, on_card(result))
    [row] = verdict.rows
    assert (row.outcome, row.reason) == (outcome, reason)
    assert verdict.suspects == ((row.id,) if reason in ("slower", "too-noisy", "disturbed") else ())


@pytest.mark.parametrize(
    ("before", "after", "median", "outcome", "reason"),
    [
        (1980, 800, 240, Outcome.NO_VERDICT, "disturbed"),
        (1980, 800, 100, Outcome.PASS, ""),
        (800, 1980, 60, Outcome.NO_VERDICT, "other-clock"),
        (800, 1980, 110, Outcome.FAIL, "slower"),
        (1980, 1950, 110, Outcome.FAIL, "slower"),
        (1950, 1980, 100, Outcome.PASS, ""),
        (None, 1980, 100, Outcome.PASS, ""),
        (1980, None, 110, Outcome.FAIL, "slower"),
    ],
)
def test_timings_at_another_clock(before, after, median, outcome, reason):
    old, new = ((clock,) if clock else () for clock in (before, after))
    [row] = judge(on_card(timed(*quiet(), clocks=old * 5)), on_card(timed(median, clocks=new))).rows
    assert (row.outcome, row.reason) == (outcome, reason)
    assert (f"{after} MHz" in row.message) == (outcome is Outcome.NO_VERDICT)


def test_a_row_states_the_smallest_slowdown_that_fails():
    change = judge(NOISY, on_card(timed(100, spread=0.08))).rows[0].change
    assert change.low < change.amount < change.high
    limit = change.before * (1 + change.detectable)
    codes = [judge(NOISY, on_card(timed(limit * nudge, spread=0.08))).exit_code for nudge in (0.99, 1.01)]
    assert codes == [3, 1]


def test_a_baseline_of_one_process_is_usable_and_says_so():
    before = on_card(timed(100, spread=0.06))
    verdicts = [judge(before, on_card(timed(time, spread=0.06))) for time in (100.2, 110, 150)]
    assert [verdict.exit_code for verdict in verdicts] == [0, 3, 1]
    assert any("one process" in note for note in verdicts[0].notes)


def test_the_accepted_measurement_itself_passes_however_noisy():
    assert judge(NOISY, NOISY).exit_code == 0


def test_repeats_add_processes_and_copies_do_not():
    first, second = on_card(timed(100)), on_card(timed(100))
    assert len(judge(QUIET, [first, second]).rows[0].result.timing.processes) == 2
    assert len(judge(QUIET, [first, first]).rows[0].result.timing.processes) == 1


def test_a_timing_whose_numerics_failed_does_not_count():
    verdict = judge(QUIET, on_card(timed(100), checked("large", status=Status.FAILED)))
    assert [row.reason for row in verdict.rows] == ["failed", "numerics-failed"]


def simulate(rng, cases, processes, deviation):
    """Unchanged code whose noise has heavy tails (Student's t, 5 degrees) and differs between cases."""
    results = []
    for case in range(cases):
        scale = deviation * (0.5, 1, 2)[case % 3]
        noise = (rng.gauss(0, scale) / math.sqrt(rng.gammavariate(2.5, 0.4)) for _ in range(processes))
        results.append(timed(*(100 * math.exp(n) for n in noise), case=str(case), spread=3 * scale))
    return on_card(*results)


@pytest.mark.parametrize(
    ("cases", "processes", "deviation", "runs"),
    [(16, 1, 0.03, 60), (16, 2, 0.03, 60), (16, 5, 0.03, 60), (16, 12, 0.01, 60), (1000, 5, 0.02, 4)],
)
def test_noise_alone_seldom_fails_a_run(cases, processes, deviation, runs):
    rng = random.Random(0)
    verdicts = [
        judge(simulate(rng, cases, processes, deviation), simulate(rng, cases, 1, deviation))
        for _ in range(runs)
    ]
    assert sum(verdict.outcome is Outcome.FAIL for verdict in verdicts) <= 0.05 * runs


def test_a_quiet_timer_finds_one_slow_case_in_a_thousand():
    rng = random.Random(0)
    before, after = simulate(rng, 1000, 5, 0.001), simulate(rng, 1000, 1, 0.001)
    verdict = judge(before, on_card(timed(103, case="0", spread=0.0015), *after.results[1:]))
    assert [row.case for row in verdict.rows if row.outcome.blocks] == ["0"]
    assert verdict.outcome is Outcome.FAIL
