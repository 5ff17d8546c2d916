"""What is wrong with the runs as a whole: everything that is absent and has no row to say so."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from gfxgate.baselines.merge import Merged, commits
from gfxgate.baselines.records import Baselines, Place
from gfxgate.errors import UsageError
from gfxgate.gating.verdict import Outcome, Reason
from gfxgate.policy import Policy
from gfxgate.results import Evidence, Run, Status

_LADDER = (Evidence.COMPILED, Evidence.EMULATED, Evidence.HARDWARE)
_SHARDS_NAMED = 10


def expectations(expect: Sequence[str], policy: Policy) -> dict[str, Evidence | None]:
    """The least evidence for each target that must be there. An item is TARGET or TARGET:EVIDENCE."""
    wanted: dict[str, Evidence | None] = {}
    for item in expect or (*policy.targets, *policy.evidence):
        target, _, evidence = item.partition(":")
        if not target or (evidence and evidence not in _LADDER):
            raise UsageError(
                f"cannot expect {item!r}",
                hint=f"Write TARGET or TARGET:EVIDENCE, where EVIDENCE is one of {', '.join(_LADDER)}.",
            )
        levels = [
            Evidence(name) for name in (evidence, policy.evidence.get(target), wanted.get(target)) if name
        ]
        wanted[target] = max(levels, key=_LADDER.index, default=None)
    return wanted


def unsound_runs(runs: Sequence[Run], places: Mapping[Place, Merged]) -> Iterator[Reason]:
    if len(found := commits(runs)) > 1:
        names = ", ".join(commit[:12] for commit in found)
        yield _missing("mixed-commits", f"the results are of different commits: {names}", "Gate one commit.")
    for run in runs:
        if run.pending:
            message = f"a run stopped before {len(run.pending)} of its cases, such as {run.pending[0]}"
            yield _missing("incomplete", message, "Run it again, to the end.")
    for place, merged in places.items():
        for mixed in merged.mixed_compilers:
            message = f"the results for {place} were built with both {mixed}"
            yield _missing("mixed-compilers", message, "Gate the runs of each compiler separately.")


def missing_parts(places: Mapping[Place, Merged], ad_hoc: bool) -> Iterator[Reason]:
    """Shards that are absent, and runs that did not ask for every case."""
    for place, merged in places.items():
        if merged.is_whole:
            continue
        if merged.shards:
            count, seen = max(merged.shards.items(), key=lambda item: len(item[1]) / item[0])
            absent = (f"{index}/{count}" for index in range(1, count + 1) if index not in seen)
            message = f"{place} lacks shard {', '.join(islice(absent, _SHARDS_NAMED))}"
            yield _missing("missing-shard", message, "Give the result file of every shard.")
        elif not ad_hoc:
            chosen = ", ".join(sorted(merged.selections)) or "ad hoc cases"
            message = f"only some cases of {place} were run ({chosen})"
            yield _missing("filtered", message, "Gate a run without a filter.")


def missing_targets(
    places: Mapping[Place, Merged], wanted: Mapping[str, Evidence | None], may_decline: bool
) -> Iterator[Reason]:
    """`may_decline` lets a target answer with declines alone, as one function that is tried out may."""
    for target, least in wanted.items():
        here = [merged for place, merged in places.items() if place.target == target and merged.results]
        shown = {evidence for merged in here for evidence in _evidence(merged)}
        if not here:
            yield _missing("missing-target", f"there is no result for {target}", f"Run --target {target}.")
        elif not shown and not may_decline:
            yield _missing("missing-target", f"every case was declined for {target}")
        elif least and not shown & set(_LADDER[_LADDER.index(least) :]):
            message = f"{target} needs {least} evidence and has {' and '.join(sorted(shown)) or 'none'}"
            yield _missing("missing-evidence", message, f"Add the results of a run with {least} evidence.")


def missing_implementations(places: Mapping[Place, Merged], require: set[str]) -> Iterator[Reason]:
    for place, merged in places.items():
        for impl, why in merged.environment.left_out.items():
            if impl in require:
                yield _missing("left-out", f"{impl} is required but was left out for {place}: {why}")


def missing_baselines(
    places: Mapping[Place, Merged], baselines: Baselines, partial: bool, mend: str
) -> Iterator[Reason]:
    """Without a roster, nothing shows that no case was dropped."""
    if partial and baselines.places:
        return
    unknown = [
        str(place)
        for place, merged in places.items()
        if place not in baselines.places
        and not merged.is_imported
        and any(result.status is Status.PASSED and not result.ad_hoc for result in merged.results.values())
    ]
    if unknown:
        message = f"there is no baseline for {', '.join(unknown)} in {baselines.source}"
        yield _missing("no-baseline", message, mend)


def _evidence(merged: Merged) -> set[Evidence]:
    """A card that posed as another architecture is no evidence of that architecture's hardware."""
    shown = {result.evidence for result in merged.results.values() if result.status is not Status.DECLINED}
    if Evidence.HARDWARE in shown and (merged.environment.overridden or not merged.environment.device):
        return (shown - {Evidence.HARDWARE}) | {Evidence.COMPILED}
    return shown


def _missing(code: str, message: str, hint: str = "") -> Reason:
    return Reason(Outcome.NO_VERDICT, code, message, hint)
