"""The full-size cases of the built-in families, or those of workload files."""

from collections.abc import Sequence
from pathlib import Path

from gfxgate.errors import UsageError
from gfxgate.families.model import Case, Family, resolve
from gfxgate.running.keywords import keyword_filter
from gfxgate.workloads import read_workloads
from gfxsuites import FAMILIES


def case_name(family: Family, case: Case) -> str:
    return f"{family.name}/{case.id}"


def timed_cases(keyword: str, files: Sequence[Path]) -> list[tuple[Family, Case]]:
    matches = keyword_filter(keyword)
    workloads = [workload for file in files for workload in read_workloads(file).cases]
    found: dict[str, tuple[Family, Case]] = {}
    for family in FAMILIES:
        cases = [] if files else list(family.cases)
        for workload in workloads:
            if workload.family == family.name and family.from_workload:
                cases += resolve(family.from_workload)(workload)
        timed = (case for case in cases if case.perf and case.on != "emulator")
        found |= {case_name(family, case): (family, case) for case in timed}
    if chosen := [pair for name, pair in found.items() if matches(name)]:
        return chosen
    if not found:
        raise UsageError("the files hold no shape to time", hint="`gfxgate cases FILE` says why.")
    raise UsageError(f"no timed case matches -k {keyword!r}", hint=f"Their names are like {min(found)}.")
