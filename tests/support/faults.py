"""The fault collection: correct kernels, small edits that break them, and how `gfxgate run` judges each."""

import subprocess
import sys
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from gfxgate.baselines import from_runs
from gfxgate.gating import gate
from gfxgate.importers import read_results
from gfxgate.policy import Policy
from gfxgate.results import Result, Run, Status

FOLDER = Path(__file__).parents[1] / "faults"
TARGETS = ("gfx942", "gfx90a", "gfx1100")


@dataclass(frozen=True)
class Subject:
    """A file of tests/faults/kernels with edits made to it. Without edits it is the correct twin."""

    kernel: str
    name: str
    edits: Sequence[Sequence[str]] = ()  # pairs of old and new text
    kind: str = ""  # the class of the fault
    reasons: Sequence[str] = ()  # it must fail with one of these codes
    case: str = ""  # one case that exposes it; the benchmark does not use this
    targets: Sequence[str] = TARGETS  # where it is wrong; it is right on the others
    quick: bool = False  # whether CI runs it

    @property
    def family(self) -> str:
        """Also the name of the file's function."""
        return self.kernel.split("_")[0]

    @property
    def twin(self) -> "Subject":
        return Subject(self.kernel, self.kernel, targets=())

    def source(self) -> str:
        text = (FOLDER / "kernels" / f"{self.kernel}.py").read_text()
        for old, new in self.edits:
            if text.count(old) != 1:
                raise ValueError(
                    f"{self.name}: {self.kernel}.py has {old!r} {text.count(old)} times, not once"
                )
            text = text.replace(old, new)
        return f"{text}\n\n{self.name} = {self.family}\n"

    def write(self, folder: Path) -> Path:
        path = folder / f"{self.name}.py"
        path.write_text(self.source())
        return path


def _read_faults() -> Iterator[Subject]:
    for path in sorted((FOLDER / "edits").glob("*.toml")):
        for kernel, faults in tomllib.loads(path.read_text()).items():
            yield from (Subject(kernel, name, **fields) for name, fields in faults.items())


FAULTS = tuple(_read_faults())
TWINS = tuple({fault.kernel: fault.twin for fault in FAULTS}.values())


@dataclass(frozen=True)
class Judgement:
    """What the gate makes of one subject on one target."""

    target: str
    exit_code: int
    results: tuple[Result, ...]

    @property
    def reasons(self) -> set[str]:
        return {result.reason for result in self.results if result.status is Status.FAILED}

    def is_right(self, subject: Subject) -> bool:
        """A fault must fail with its own reason where it is one. Everything else must pass."""
        if self.target in subject.targets:
            return self.exit_code == 1 and not self.reasons.isdisjoint(subject.reasons)
        return self.exit_code == 0

    def __str__(self) -> str:
        bad = [result for result in self.results if result.status in (Status.FAILED, Status.UNCHECKED)]
        lines = [f"{result.case}: {result.reason}: {result.message}" for result in bad[:3]]
        return "\n".join([f"exit {self.exit_code}, {len(bad)} of {len(self.results)} cases at fault", *lines])


def judge(subjects: Sequence[Subject], target: str, folder: Path, *options: str) -> dict[str, Judgement]:
    """By name. One `gfxgate run` checks them all, and the gate then judges each one's results alone."""
    folder.mkdir(parents=True, exist_ok=True)
    impls = [f"--impl={each.family}={each.write(folder)}:{each.name}" for each in subjects]
    command = [sys.executable, "-m", "gfxgate", "run", f"--target={target}", "--out=out", *impls, *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 1, 3) or not (folder / "out" / "results.json").exists():
        raise RuntimeError(f"gfxgate run exited with {done.returncode}:\n{done.stderr}")
    run = read_results(folder / "out" / "results.json")
    judgements = {each.name: _judge_alone(run, each.name, target) for each in subjects}
    codes = {judgement.exit_code for judgement in judgements.values()}
    if done.returncode != (1 if 1 in codes else max(codes)):
        raise RuntimeError(f"gfxgate run exited with {done.returncode}, but its parts give {sorted(codes)}")
    return judgements


def _judge_alone(run: Run, name: str, target: str) -> Judgement:
    own = replace(run, results=tuple(result for result in run.results if result.impl == name))
    verdict = gate([own], from_runs([]), Policy(), partial=True)
    return Judgement(target, int(verdict.exit_code), own.results)


def hint(pairs: Sequence[tuple[Subject, str]], target: str) -> str:
    """The `-k` option that selects one case for each pair of a subject and a case."""
    words = (f"(/{each.name}/{target}/ and /{case})" for each, case in pairs)
    return "-k" + " or ".join(dict.fromkeys(words))
