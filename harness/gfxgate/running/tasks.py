"""What workers are asked to do. Arguments and answers are plain records."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from time import perf_counter

from msgspec.structs import replace

from gfxgate.checking.allocations import PoisonedAllocations
from gfxgate.checking.check import Checker
from gfxgate.checking.executors import executor_for
from gfxgate.checking.findings import blame_implementation
from gfxgate.errors import GfxgateError, UsageError
from gfxgate.families.dtypes import bits
from gfxgate.families.loading import load_families
from gfxgate.families.model import Case, Family, resolve
from gfxgate.results import Environment, Result, Status
from gfxgate.running import listing, worker
from gfxgate.running.jobs import CaseSources, Job, Measurement, Settings, Site, Sources
from gfxgate.timing.locks import card_lock
from gfxgate.timing.session import Subject, measure


def list_jobs(sources: Sources, site: Site, wanted: CaseSources) -> tuple[list[Job], Environment]:
    with _sharing(site):
        families = _families(sources, site)
    try:
        return listing.list_jobs(families, site, wanted, ad_hoc=bool(sources.impls))
    except GfxgateError:
        raise
    except Exception as error:  # An implementation refused its settings.
        raise UsageError(str(error) or repr(error)) from None


def prebuild(sources: Sources, job: Job, number: int) -> str:
    """Run one build job of the job's implementation. Returns the diagnostic if it fails."""
    impl = _families(sources, job.site)[job.family].impls[job.impl]
    assert impl.build_jobs is not None
    try:
        resolve(impl.build_jobs)(job.site.target)[number]()
    except Exception as error:
        return blame_implementation(error).message
    return ""


def check(sources: Sources, job: Job, settings: Settings) -> Result:
    with _checker(sources, job, settings) as checker:
        start = perf_counter()
        return replace(checker.run(), seconds=round(perf_counter() - start, 3))


def check_and_keep(sources: Sources, job: Job, settings: Settings) -> tuple[Result, list[tuple[int, bytes]]]:
    """Also return each output: the size of its elements, and its bytes."""
    with _checker(sources, job, settings) as checker:
        result = checker.run()
        kept = checker.chosen.outputs if checker.chosen and result.status is Status.PASSED else []
        outputs = [output.cpu() for output in kept]
        return result, [(each.element_size(), bits(each).numpy().tobytes()) for each in outputs]


def time_cases(sources: Sources, jobs: Sequence[tuple[Job, Sequence[str]]]) -> dict[str, Measurement | str]:
    """Time jobs of one card, each with the names of further configurations to score."""
    site = jobs[0][0].site
    assert site.card is not None
    with card_lock(site.card.id, exclusive=True, waiting=worker.beat):
        subjects = []
        for job, variants in jobs:
            family, case = _find(sources, job)
            subjects.append(Subject(job.id, family, family.impls[job.impl], case, variants))
        return measure(subjects, site.card, worker.beat)


@contextmanager
def _checker(sources: Sources, job: Job, settings: Settings) -> Iterator[Checker]:
    with _sharing(job.site):
        family, case = _find(sources, job)
        executor = executor_for(job.site, sanitize=settings.sanitize)
        checker = Checker(job, family, case, executor, settings, worker.beat)
        yield checker
        checker.chosen = None  # Give its memory back before another process gets the card.
        if not executor.is_usable():
            worker.retire()


def _sharing(site: Site) -> AbstractContextManager[None]:
    return card_lock(site.card.id, exclusive=False, waiting=worker.beat) if site.card else nullcontext()


@cache
def _families(sources: Sources, site: Site) -> dict[str, Family]:
    """A user's file may ask for the target, or allocate a workspace, as it is imported."""
    with executor_for(site).session(), PoisonedAllocations():
        return load_families(sources)


def _find(sources: Sources, job: Job) -> tuple[Family, Case]:
    family = _families(sources, job.site)[job.family]
    if job.pickled_case:
        return family, pickle.loads(job.pickled_case)
    return family, next(case for case in family.cases if case.id == job.case)
