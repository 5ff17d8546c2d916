"""What `gfxgate cases` prints. Both forms come in pieces, since a log may have a million skipped lines."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import fields

import msgspec

from gfxgate.workloads.records import Workload, Workloads

_BATCH = 10_000
_SHOWN_RANGES = 8


def as_json(workloads: Workloads) -> Iterator[bytes]:
    yield b'{"cases":['
    for index, case in enumerate(workloads.cases):
        yield (b",\n" if index else b"\n") + msgspec.json.encode(_described(case))
    yield b'\n],"skipped":['
    for start in range(0, len(workloads.skipped), _BATCH):
        batch = workloads.skipped[start : start + _BATCH]
        yield (b",\n" if start else b"\n") + b",\n".join(map(msgspec.json.encode, batch))
    yield b'\n],"notes":' + msgspec.json.encode(workloads.notes) + b"}\n"


def as_text(workloads: Workloads) -> Iterator[str]:
    for case in workloads.cases:
        yield f"{case.family} {case.name}  ({_line_list(case.lines)})"
        yield "    " + "  ".join(f"{name} {list(shape)}" for name, shape in case.shapes.items())
        if case.not_covered:
            yield f"    not covered: {'; '.join(case.not_covered)}"
    lines_by_reason = defaultdict(list)
    for skipped in workloads.skipped:
        lines_by_reason[skipped.reason].append(skipped.line)
    for reason, lines in lines_by_reason.items():
        yield f"skipped {_line_list(lines)}: {reason}"
    yield from workloads.notes
    read = sum(len(case.lines) for case in workloads.cases)
    cases, skipped_lines = _count(len(workloads.cases), "case"), _count(len(workloads.skipped), "line")
    yield f"{cases} from {_count(read, 'line')}; {skipped_lines} skipped."


def _described(case: Workload) -> dict[str, object]:
    settings = {field.name: getattr(case, field.name) for field in fields(case)}
    return {"lines": case.lines, "family": case.family, "name": case.name} | settings


def _line_list(lines: Sequence[int]) -> str:
    """Such as "lines 1-3, 7"; a long list ends with how many are left."""
    ranges: list[list[int]] = []
    rest = ""
    for index, line in enumerate(lines):
        if ranges and line == ranges[-1][1] + 1:
            ranges[-1][1] = line
        elif len(ranges) < _SHOWN_RANGES:
            ranges.append([line, line])
        else:
            rest = f" and {len(lines) - index:,} more"
            break
    listed = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in ranges)
    return f"line{'s' if len(lines) > 1 else ''} {listed}{rest}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
