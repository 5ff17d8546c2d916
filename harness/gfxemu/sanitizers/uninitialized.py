"""Decides whether a read of unwritten LDS matters.

Compilers emit such reads and discard the value, as for the result of a masked atomic. So a launch that
makes one is run again with other contents in fresh LDS, and is faulty only if its outcome changes.
"""

from gfxemu.errors import EmulatorError
from gfxemu.execution import Execution
from gfxemu.scheduler import Scheduler

_FILLS = (0x7B, 0xFF)
"""Read as any number type, the first is huge; the second is NaN, or minus one."""


def check_unwritten_reads(execution: Execution) -> None:
    """Call after the launch has finished. Leaves memory as that launch did."""
    if execution.doubt is None:
        return
    journal = execution.memory.journal
    assert journal is not None
    outcome = journal.current()
    for fill in _FILLS:
        journal.restore()
        again = Execution(execution.dispatch, execution.settings, execution.memory.map, lds_fill=fill)
        assert again.memory.journal is not None
        try:
            Scheduler(again).run()
            same = outcome.holds()
        except EmulatorError:
            same = False
        other = again.memory.journal.current()
        again.memory.journal.restore()
        outcome.restore()
        if not (same and other.holds()):
            raise execution.doubt
