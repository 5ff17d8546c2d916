"""`gfxgate run` from end to end: plan, check, time, judge, and write the reports."""

import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gfxgate.baselines import load_baselines
from gfxgate.gating import Verdict, gate
from gfxgate.policy import find_root, load_policy, policy_changes
from gfxgate.reports import write_reports
from gfxgate.results import Result, Run, save_run
from gfxgate.running.execution import Execution
from gfxgate.running.judging import judge_live
from gfxgate.running.planning import Request, make_plan
from gfxgate.running.pool import Pool
from gfxgate.running.progress import ProgressDisplay

_SAVE_EVERY_SECONDS = 3


@dataclass(frozen=True)
class Judging:
    """The options that the verdict depends on."""

    baselines: Path | None = None
    base: str | None = None
    require: Sequence[str] = ()
    across_compilers: bool = False


def run_main_job(request: Request, judging: Judging, out: Path, workers: int) -> Verdict:
    root = find_root(Path.cwd())
    proposed = load_policy(root)
    policy = proposed if judging.base is None else load_policy(root, judging.base)
    baselines = load_baselines(judging.baselines, root, policy, judging.base)
    results_file = out / "results.json"
    saved = time.monotonic()

    def judge(run: Run) -> Verdict:
        return gate(
            [run],
            baselines,
            policy,
            expect=[environment.target for environment in run.environments],
            partial=not request.is_whole,
            across_compilers=judging.across_compilers,
            require=judging.require,
            policy_changes=policy_changes(policy, proposed),
            sources=[str(results_file)],
        )

    def on_result(result: Result) -> None:
        nonlocal saved
        progress.result(result)
        if time.monotonic() - saved > _SAVE_EVERY_SECONDS:
            save_run(execution.snapshot(), results_file)
            saved = time.monotonic()

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A cancelled CI job is an interruption too.
    with Pool(workers) as pool, ProgressDisplay() as progress:
        plan = make_plan(request, root, proposed, pool)
        progress.expect(len(plan.jobs))
        execution = Execution(plan, pool, progress.step, on_result)
        # However the run ends from here on, an earlier one's green files must not stand for it.
        save_run(execution.snapshot(), results_file)
        write_reports(judge(execution.snapshot()), out)
        try:
            execution.run(plan.jobs)
            verdict = judge_live(execution, judge)
        except KeyboardInterrupt:
            verdict = judge(execution.snapshot())
        finally:
            save_run(execution.snapshot(), results_file)
    write_reports(verdict, out)
    return verdict
