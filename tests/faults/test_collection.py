"""The quick part of the fault collection: each fault and its twin on the one case that tells them apart.

benchmarks/faults.py runs them all without being told the case.
"""

import pytest

from support.faults import FAULTS, TARGETS, hint, judge

QUICK = [fault for fault in FAULTS if fault.quick]
FAMILIES = sorted({fault.family for fault in FAULTS})


def _misjudged(faults, target, folder):
    """A fault that only some targets have is also run where it is harmless."""
    pairs = [(subject, fault.case) for fault in faults for subject in (fault, fault.twin)]
    subjects = list({subject.name: subject for subject, _ in pairs}.values())
    judgements = judge(subjects, target, folder, "--jobs=1", hint(pairs, target))
    return {
        subject.name: str(judgements[subject.name])
        for subject in subjects
        if not judgements[subject.name].is_right(subject)
    }


@pytest.mark.parametrize("family", FAMILIES)
def test_faults_fail_for_their_reason_and_twins_pass(family, tmp_path):
    assert _misjudged([fault for fault in QUICK if fault.family == family], "gfx942", tmp_path) == {}


@pytest.mark.parametrize("target", ["gfx90a", "gfx1100"])
def test_a_fault_of_some_targets_fails_on_those_alone(target, tmp_path):
    assert _misjudged([fault for fault in QUICK if fault.targets != TARGETS], target, tmp_path) == {}


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_fault_on_every_target(family, target, tmp_path):
    assert _misjudged([fault for fault in FAULTS if fault.family == family], target, tmp_path) == {}


def test_the_quick_part_has_every_class():
    assert {fault.kind for fault in QUICK} == {fault.kind for fault in FAULTS}


def test_every_edit_applies_and_gives_a_kernel_of_its_own():
    bodies = {fault.source().removesuffix(f"{fault.name} = {fault.family}\n") for fault in FAULTS}
    assert len(bodies) == len({fault.name for fault in FAULTS}) == len(FAULTS) >= 40
