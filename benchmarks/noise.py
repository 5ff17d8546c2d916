"""How often each rule fails unchanged code, and how often it catches a slowdown, on recorded timings.

    python benchmarks/noise.py CARD_A.json.gz CARD_B.json.gz [--baseline-processes 5] [--cases 16]

A recording is JSON, gzipped or not, in which `processes[i][case][timer]` is a list of microseconds from
unchanged code. Each trial draws the baseline processes from one recording and one candidate process from
another; given a single recording, from its other processes. A slowdown multiplies the samples of one case.
"""

import argparse
import gzip
import json
import math
import random
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from gfxgate.baselines import from_runs
from gfxgate.gating import Outcome, gate
from gfxgate.importers.benchmarks import read_pytest_benchmark
from gfxgate.policy import Policy
from gfxgate.results import Run

Process = dict[str, list[float]]  # the samples of each case
Judge = Callable[[Process], dict[str, Outcome]]
SLOWDOWNS = (0.03, 0.05, 0.25, 1.0)


def as_run(process: Process) -> Run:
    benchmarks = [
        {"name": case, "stats": {"data": [us / 1e6 for us in data]}} for case, data in process.items()
    ]
    return read_pytest_benchmark({"benchmarks": benchmarks})


def gfxgate_rule(baseline: list[Process]) -> Judge:
    baselines = from_runs([as_run(process) for process in baseline])
    return lambda new: {row.case: row.outcome for row in gate([as_run(new)], baselines, Policy()).rows}


def pytest_benchmark_rule(baseline: list[Process]) -> Judge:
    """--benchmark-compare-fail=median:5%, which compares with the newest saved run."""
    limits = {case: 1.05 * statistics.median(samples) for case, samples in baseline[-1].items()}
    return lambda new: {case: fail_if(statistics.median(new[case]) > limits[case]) for case in new}


def asv_rule(baseline: list[Process]) -> Judge:
    """asv compare: the medians differ by its default factor, and a U test on all samples gives p < 0.002."""
    pooled = {case: [sample for process in baseline for sample in process[case]] for case in baseline[0]}
    limits = {case: 1.1 * statistics.median(samples) for case, samples in pooled.items()}
    return lambda new: {
        case: fail_if(statistics.median(new[case]) > limits[case] and u_test(pooled[case], new[case]) < 0.002)
        for case in new
    }


def fail_if(slower: bool) -> Outcome:
    return Outcome.FAIL if slower else Outcome.PASS


def u_test(old: list[float], new: list[float]) -> float:
    """The two-sided p-value of the Mann-Whitney test, by its normal approximation."""
    wins = sum((b > a) + (b == a) / 2 for a in old for b in new)
    pairs = len(old) * len(new)
    deviation = math.sqrt(pairs * (len(old) + len(new) + 1) / 12)
    return math.erfc(abs(wins - pairs / 2) / deviation / math.sqrt(2))


RULES = {"gfxgate": gfxgate_rule, "pytest-benchmark": pytest_benchmark_rule, "asv": asv_rule}


def load(path: Path) -> dict[str, list[Process]]:
    """The processes of each timer."""
    data = path.read_bytes()
    timers = defaultdict(list)
    for process in json.loads(gzip.decompress(data) if path.suffix == ".gz" else data)["processes"]:
        for timer in next(iter(process.values())):
            timers[timer].append({case: samples[timer] for case, samples in process.items()})
    return timers


def draw(cards: list[list[Process]], count: int, cases: int, rng: random.Random) -> list[Process]:
    """`count` baseline processes, then the candidate. More cases than were recorded are further draws."""
    first, second = rng.sample(cards, 2) if len(cards) > 1 else (cards[0], None)
    drawn: list[Process] = [{} for _ in range(count + 1)]
    while (left := cases - len(drawn[0])) > 0:
        sources = [*rng.sample(first, count), rng.choice(second)] if second else rng.sample(first, count + 1)
        for case in rng.sample(sorted(first[0]), min(left, len(first[0]))):
            for process, source in zip(drawn, sources, strict=True):
                process[f"{case}#{left}"] = source[case]
    return drawn


def trial(judge: Judge, candidate: Process, victim: str) -> Iterator[str]:
    """The columns that this trial counts towards."""
    outcomes = set(judge(candidate).values())
    yield f"clean: {next(outcome for outcome in Outcome if outcome in outcomes)}"
    for slowdown in SLOWDOWNS:
        slowed = candidate | {victim: [sample * (1 + slowdown) for sample in candidate[victim]]}
        if judge(slowed)[victim] is Outcome.FAIL:
            yield f"{slowdown:.0%} caught"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--baseline-processes", type=int, default=5)
    parser.add_argument("--cases", type=int, help="cases in a run; by default those recorded")
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--rules", nargs="+", choices=RULES, default=list(RULES))
    options = parser.parse_args()
    recordings = [load(path) for path in options.recordings]

    columns = ["clean: fail", "clean: no-verdict", "clean: pass", *(f"{s:.0%} caught" for s in SLOWDOWNS)]
    print("| timer | rule | " + " | ".join(columns) + " |")
    print("|---" * (2 + len(columns)) + "|")
    for timer in recordings[0]:
        cards = [recording[timer] for recording in recordings]
        for rule in options.rules:
            rng, counts = random.Random(0), Counter[str]()
            for _ in range(options.trials):
                cases = options.cases or len(cards[0][0])
                *baseline, candidate = draw(cards, options.baseline_processes, cases, rng)
                counts.update(trial(RULES[rule](baseline), candidate, rng.choice(sorted(candidate))))
            shares = (f"{counts[column] / options.trials:.1%}" for column in columns)
            print(f"| {timer} | {rule} | " + " | ".join(shares) + " |")


if __name__ == "__main__":
    main()
