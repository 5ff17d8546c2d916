"""Finds the loops in which a wave only waits or retries.

How often such a loop runs depends on the schedule, so the cost counts it once for each entry. A loop that
does work has to step an index or store something; one that polls memory and does neither is a wait.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

POLL = re.compile(r"(?:global|buffer|flat)_(?:load|atomic)|s_load.* glc")
_SWAP = re.compile(r"(?:global|buffer|flat)_atomic_cmpswap|ds_cmpst")
_WORK = re.compile(r"s_(?:add|sub)|v_mfma|v_wmma|(?:global|buffer|flat)_store")
_LANE_STEP = re.compile(r"v_(?:dual_)?(?:lshl_)?(?:add|sub)\w*_[ui](?:16|32|64)|.*:: v_dual_add_nc")
_GUARD_REACH = 3


@dataclass(frozen=True, eq=False)
class WaitLoop:
    """`charged` are the blocks that one entry costs: none, if the first poll was peeled off the loop."""

    blocks: frozenset[int]
    charged: tuple[int, ...]
    swaps: bool


def find_wait_loops(code: Sequence[Sequence[str]], successors: Sequence[Sequence[int]]) -> list[WaitLoop]:
    """The wait loops of a program, given the instructions and the successors of each block."""
    predecessors: list[list[int]] = [[] for _ in code]
    for block, following in enumerate(successors):
        for successor in following:
            predecessors[successor].append(block)
    bodies: dict[int, set[int]] = {}
    for tail, header in _back_edges(successors):
        bodies.setdefault(header, set()).update(_natural_loop(tail, header, predecessors))
    loops: list[WaitLoop] = []
    for header, body in sorted(bodies.items(), key=lambda item: len(item[1])):
        texts = [text for block in body for text in code[block]]
        if any(body & loop.blocks for loop in loops) or not _waits(texts):
            continue
        swaps = any(map(_SWAP.match, texts))
        guarded = _guarded_region(header, body, code, successors, predecessors)
        loops.append(WaitLoop(frozenset(guarded or body), () if guarded else tuple(body), swaps))
    return loops


def _waits(texts: list[str]) -> bool:
    if any(map(_WORK.match, texts)):
        return False
    return any(map(_SWAP.match, texts)) or (
        any(map(POLL.match, texts)) and not any(map(_LANE_STEP.match, texts))
    )


def _back_edges(successors: Sequence[Sequence[int]]) -> Iterator[tuple[int, int]]:
    seen, path = {0}, {0: iter(successors[0])}
    while path:
        block = next(reversed(path))
        successor = next(path[block], None)
        if successor is None:
            del path[block]
        elif successor in path:
            yield block, successor
        elif successor not in seen:
            seen.add(successor)
            path[successor] = iter(successors[successor])


def _natural_loop(tail: int, header: int, predecessors: list[list[int]]) -> set[int]:
    body, open_blocks = {header}, [tail]
    while open_blocks:
        block = open_blocks.pop()
        if block not in body:
            body.add(block)
            open_blocks += predecessors[block]
    return body


def _guarded_region(
    header: int,
    body: set[int],
    code: Sequence[Sequence[str]],
    successors: Sequence[Sequence[int]],
    predecessors: list[list[int]],
) -> set[int] | None:
    """If a copy of the poll decides whether the loop is entered at all: the blocks that then run."""
    entries = [block for block in predecessors[header] if block not in body]
    if len(entries) != 1:
        return None
    region, guard = set(body), entries[0]
    while len(successors[guard]) == 1 and len(predecessors[guard]) == 1 and guard not in region:
        if any(map(POLL.match, code[guard])):
            return None
        region.add(guard)
        guard = predecessors[guard][0]
    polls = {text.split()[0] for block in body for text in code[block] if POLL.match(text)}
    before = [
        text.split()[0] for block in range(max(guard - _GUARD_REACH, 0), guard + 1) for text in code[block]
    ]
    if len(successors[guard]) == 1 or polls.isdisjoint(before):
        return None
    exits = {after for block in body for after in successors[block]} - region
    return region | {block for block in exits if region.issuperset(predecessors[block])}
