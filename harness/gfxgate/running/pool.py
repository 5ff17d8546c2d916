"""Runs tasks in worker processes, so that a crash, a hang or a flood of memory costs one task."""

import os
from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from typing import Any, Self

from gfxgate.running import worker
from gfxgate.running.processes import Death, WorkerProcess, start_fork_server

_LEAST_MEMORY_LIMIT = 4 * 2**30
_POLL_SECONDS = 0.25
# After this many in a row, the rest of a group would only wait out the same limit.
_MOST_TIMEOUTS = 3


@dataclass(frozen=True, eq=False)
class Task:
    function: str  # "module:name", which the worker imports
    args: tuple[Any, ...]
    time_limit: float
    key: Hashable  # A worker serves one key. None demands a process of its own.
    group: Hashable = None  # Tasks that share compiled kernels stay with one worker while others have work.
    subject: Any = None  # for the caller


@dataclass(frozen=True)
class Answer:
    task: Task
    value: Any  # a Death if there is none
    log: str = ""  # what the worker printed meanwhile


@dataclass
class _Slot:
    process: WorkerProcess | None = None
    key: Hashable = None
    task: Task | None = None
    queue: deque[Task] = field(default_factory=deque)
    timeouts: int = 0

    def stop(self) -> None:
        if self.process is not None:
            self.process.stop()
        self.process = self.task = None


def default_workers() -> int:
    return min(len(os.sched_getaffinity(0)), 16)


class Pool:
    def __init__(self, size: int) -> None:
        start_fork_server()
        self._slots = [_Slot() for _ in range(size)]
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        self._memory_limit = max(_LEAST_MEMORY_LIMIT, total // (2 * max(size, 2)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop every worker, which frees their memory on a card. Later tasks start new ones."""
        for slot in self._slots:
            slot.stop()
            slot.queue.clear()

    def run(self, tasks: Iterable[Task], most_workers: int | None = None) -> Iterator[Answer]:
        """One answer for each task, as they finish. A GfxgateError in a worker is raised here."""
        groups: dict[Hashable, deque[Task]] = {}
        for task in tasks:
            groups.setdefault((task.key, task.group), deque()).append(task)
        waiting = deque(groups.values())
        slots = self._slots[:most_workers]
        while True:
            for slot in slots:
                if slot.task is None:
                    self._start_next(slot, waiting)
            busy = [(slot, slot.process) for slot in slots if slot.task and slot.process]
            if not busy:
                return
            ends: list[Any] = [end for _, each in busy for end in (each.connection, each.process.sentinel)]
            wait(ends, _POLL_SECONDS)
            for slot, process in busy:
                yield from self._collect(slot, process)

    def _start_next(self, slot: _Slot, waiting: deque[deque[Task]]) -> None:
        if not slot.queue:
            slot.queue, slot.timeouts = waiting.popleft() if waiting else self._steal(), 0
        if not slot.queue:
            return
        task = slot.queue.popleft()
        if slot.key != task.key or task.key is None:
            slot.stop()
        slot.process = slot.process or WorkerProcess()
        slot.key, slot.task = task.key, task
        slot.process.send(task.function, task.args)

    def _steal(self) -> deque[Task]:
        longest = max((slot.queue for slot in self._slots), key=len)
        return deque(reversed([longest.pop() for _ in range((len(longest) + 1) // 2)]))

    def _collect(self, slot: _Slot, process: WorkerProcess) -> Iterator[Answer]:
        task = slot.task
        assert task is not None
        kind, value, retiring = self._receive(process, task)
        if kind == worker.REFUSED:
            slot.stop()
            raise value
        if kind != worker.DONE:
            return
        answer, slot.task = Answer(task, value, process.log()), None
        if retiring or task.key is None:
            slot.stop()
        yield answer
        slot.timeouts = slot.timeouts + 1 if isinstance(value, Death) and value.reason == "timeout" else 0
        while slot.timeouts >= _MOST_TIMEOUTS and slot.queue:
            message = f"not run: the {_MOST_TIMEOUTS} cases before it all ran into the time limit"
            yield Answer(slot.queue.popleft(), Death("not-run", message))

    def _receive(self, process: WorkerProcess, task: Task) -> tuple[str | None, Any, bool]:
        alive = process.process.is_alive()
        try:
            while process.connection.poll():
                kind, value, retiring = process.connection.recv()
                if kind != worker.BEAT:
                    return kind, value, retiring
                process.renew()
        except (EOFError, OSError):
            alive = False
        if not alive:
            return worker.DONE, process.autopsy(), True
        if process.elapsed() > task.time_limit:
            message = f"no answer within {task.time_limit:g} s (--time-limit raises that)"
            return worker.DONE, process.interrupt("timeout", message), True
        if process.memory() > self._memory_limit:
            message = f"the worker grew past its limit of {self._memory_limit / 2**30:.0f} GiB"
            return worker.DONE, process.interrupt("out-of-memory", message), True
        return None, None, False
