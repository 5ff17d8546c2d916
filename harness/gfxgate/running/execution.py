"""Carries out a plan and keeps its results."""

import uuid
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from gfxgate import git
from gfxgate.results import FORMAT, FORMAT_VERSION, NO_LAUNCH, Result, Run, Stage, Status, Timing
from gfxgate.running.jobs import Job, Measurement, Site
from gfxgate.running.planning import Plan
from gfxgate.running.pool import Answer, Pool, Task
from gfxgate.running.processes import Death, first_diagnostic

_TASKS = "gfxgate.running.tasks"
_BUILD_SECONDS = 1800
_CARD_PATIENCE = 5  # Full-size references and torch.compile take longer than anything in the emulator.
_CARD_BYTES_A_WORKER = 18 * 2**30  # what a case with offsets past 2^32 needs


class Execution:
    """`on_step` is told what has just finished, and `on_result` of each new or changed result."""

    def __init__(
        self,
        plan: Plan,
        pool: Pool,
        on_step: Callable[[str], None] = lambda _: None,
        on_result: Callable[[Result], None] = lambda _: None,
    ) -> None:
        self.plan = plan
        self.results: dict[str, Result] = {}
        self._pool = pool
        self._on_step, self._on_result = on_step, on_result
        self._jobs = {job.id: job for job in plan.jobs}
        self._identity = {"id": uuid.uuid4().hex, "started": datetime.now(UTC).isoformat(timespec="seconds")}
        self._commit, self._dirty = git.head(plan.sources.root)

    def run(self, jobs: Sequence[Job]) -> None:
        """Check the jobs, then time those that are to be timed and gave the right numbers."""
        broken = self.prebuild(jobs)
        for job in jobs:
            if diagnostic := broken.get((job.site, job.family, job.impl)):
                self._record(job, job.result(Status.FAILED, reason="build-error", message=diagnostic))
        for on_card in (False, True):
            waiting = [job for job in jobs if job.id not in self.results and bool(job.site.card) == on_card]
            for answer in self._pool.run([self.task(job) for job in waiting], most_workers(waiting)):
                self._record(answer.task.subject, result_of(answer))
        for _ in range(self.plan.request.repeats):
            self.time([job.id for job in jobs])

    def time(self, ids: Collection[str]) -> None:
        """Add one fresh process to the timing of each of these results, where it has or awaits one."""
        jobs = [self._jobs[name] for name in ids if self._is_timed(self._jobs[name])]
        for site in dict.fromkeys(job.site for job in jobs):
            self._pool.close()
            self._on_step(f"timing on {site.card.model if site.card else ''}")
            self._time_together([job for job in jobs if job.site == site])

    def snapshot(self, jobs: Iterable[Job] | None = None) -> Run:
        """The results so far. A case that is not done, or not yet timed, is listed as pending."""
        done, pending = [], []
        for job in self.plan.jobs if jobs is None else jobs:
            result = self.results.get(job.id)
            if result is None or (self._is_timed(job) and result.timing is None):
                pending.append(job.id)
            else:
                done.append(result)
        return Run(
            FORMAT,
            FORMAT_VERSION,
            self.plan.environments,
            tuple(done),
            commit=self._commit,
            dirty=self._dirty,
            shard=self.plan.request.shard,
            selection=self.plan.request.selection,
            pending=tuple(pending),
            notes=(*self.plan.notes, *_notes(done, self.plan)),
            id=self._identity["id"],
            started=self._identity["started"],
        )

    def task(self, job: Job, function: str = "check") -> Task:
        sources, settings = self.plan.sources, self.plan.request.settings
        limit = settings.time_limit * (_CARD_PATIENCE if job.site.card and job.stage is Stage.PERF else 1)
        group = (job.family, job.impl)
        return Task(f"{_TASKS}:{function}", (sources, job, settings), limit, (sources, job.site), group, job)

    def prebuild(self, jobs: Sequence[Job]) -> dict[tuple[Site, str, str], str]:
        """Build what the jobs need first. Returns the diagnostic of each implementation that broke."""
        sources = self.plan.sources
        builders = {(job.site, job.family, job.impl): job for job in jobs if job.prebuilt}
        tasks = [
            Task(
                f"{_TASKS}:prebuild",
                (sources, job, number),
                _BUILD_SECONDS,
                (sources, job.site),
                (key, number),
                key,
            )
            for key, job in builders.items()
            for number in range(job.prebuilt)
        ]
        broken = {}
        names = ", ".join(sorted({impl for _, _, impl in builders}))
        self._on_step(f"building {names}: 0 of {len(tasks)}" if tasks else "checking")
        for count, answer in enumerate(self._pool.run(tasks), 1):
            self._on_step(f"building {names}: {count} of {len(tasks)}" if count < len(tasks) else "checking")
            if answer.value:
                broken[answer.task.subject] = getattr(answer.value, "message", answer.value)
        return broken

    def _is_timed(self, job: Job) -> bool:
        result = self.results.get(job.id)
        return bool(job.site.card and job.stage is Stage.PERF and result and result.status is Status.PASSED)

    def _time_together(self, jobs: list[Job]) -> None:
        settings = self.plan.request.settings
        subjects = [(job, self._unscored(job) if settings.search else []) for job in jobs]
        limit = settings.time_limit * _CARD_PATIENCE
        [answer] = self._pool.run([Task(f"{_TASKS}:time_cases", (self.plan.sources, subjects), limit, None)])
        if not isinstance(answer.value, Death):
            for job in jobs:
                self._record(job, _with_timing(self.results[job.id], answer.value[job.id]))
        elif len(jobs) == 1:
            failure = f"while timing: {answer.value.message}"
            facts = {"reason": answer.value.reason, "message": failure}
            self._record(jobs[0], jobs[0].result(Status.FAILED, **facts))
        else:  # Halve the batch until the case that took the others with it stands alone.
            self._time_together(jobs[: len(jobs) // 2])
            self._time_together(jobs[len(jobs) // 2 :])

    def _unscored(self, job: Job) -> list[str]:
        variants = self.results[job.id].variants
        return [each.name for each in variants if each.status is Status.PASSED and each.score is None]

    def _record(self, job: Job, result: Result) -> None:
        if result.status in (Status.FAILED, Status.UNCHECKED) or job.stage is Stage.PERF:
            result = replace(result, repeat=self.plan.request.command_for(job))
        self.results[job.id] = result
        self._on_result(result)


def most_workers(jobs: Iterable[Job]) -> int | None:
    """On a card, as many as its memory holds."""
    sizes = [job.site.card.memory_bytes for job in jobs if job.site.card]
    return max(1, min(sizes) // _CARD_BYTES_A_WORKER) if sizes else None


def result_of(answer: Answer) -> Result:
    """The result that a check gave, or that stands for it if the worker died."""
    job, value = answer.task.subject, answer.value
    if isinstance(value, Death):
        status = Status.UNCHECKED if value.reason == "not-run" else Status.FAILED
        return job.result(status, reason=value.reason, message=value.message)
    if value.reason == "build-error" and (diagnostic := first_diagnostic(answer.log)):
        return replace(value, message=f"{diagnostic}\n{value.message}")
    return value


def _with_timing(result: Result, measured: Measurement | str) -> Result:
    if isinstance(measured, str):
        return replace(result, status=Status.UNCHECKED, reason="not-timed", message=measured, timing=None)
    earlier = result.timing or Timing(())
    processes = (*earlier.processes, measured.samples)
    variants = tuple(
        replace(each, score=measured.scores.get(each.name, each.score)) for each in result.variants
    )
    disturbed, clocks = earlier.disturbed or measured.disturbed, (*earlier.clocks, measured.clock)
    timing = Timing(
        processes, measured.flops, measured.bytes, disturbed, clocks, (*earlier.cards, measured.card)
    )
    return replace(result, timing=timing, variants=variants)


def _notes(results: Sequence[Result], plan: Plan) -> Iterable[str]:
    if not plan.request.settings.sanitize:
        yield "The emulator's sanitizers were switched off."
    if any(result.stage is Stage.PERF and result.cost for result in results):
        yield "Without a card, speed is judged by emulated cost on small cases. Cost is a count, not a time."
    if plan.request.case_files and (built := sum(result.stage is Stage.BUILD for result in results)):
        yield f"{built} results are too large to emulate: they were only built, and checked scaled down."
    passed: dict[str, list[bool]] = {}
    for result in results:
        if result.status is Status.PASSED:
            passed.setdefault(f"{result.family}/{result.impl}", []).append(result.path == NO_LAUNCH)
    for name, on_host in passed.items():
        if sum(on_host) > len(on_host) / 4:
            yield (
                f"{name} launched no kernel in {sum(on_host)} of {len(on_host)} passing cases: "
                "those checked PyTorch on the host, not the target's code."
            )
