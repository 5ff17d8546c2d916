import os

import pytest

from gfxgate.errors import UsageError
from gfxgate.running.pool import Pool, Task
from gfxgate.running.processes import Death


def python(code, limit=60, key="same"):
    """A task that evaluates an expression."""
    return Task("builtins:eval", (code, {}), limit, key, subject=code)


@pytest.fixture
def pool():
    with Pool(1) as pool:
        yield pool


@pytest.mark.parametrize(
    ("code", "reason", "words"),
    [
        ("__import__('ctypes').string_at(0)", "crash", "SIGSEGV"),
        ("__import__('os')._exit(0)", "crash", "exited with status 0"),
        ("__import__('os').abort()", "crash", "SIGABRT"),
        ("__import__('os').kill(__import__('os').getpid(), 9)", "out-of-memory", "SIGKILL"),
        ("__import__('time').sleep(600)", "timeout", "--time-limit"),
    ],
)
def test_a_death_costs_one_task(pool, code, reason, words):
    tasks = [python("1"), python(code, 2 if reason == "timeout" else 60), python("3")]
    before, death, after = (answer.value for answer in pool.run(tasks))
    assert (before, death.reason, after) == (1, reason, 3)
    assert words in death.message


def test_a_worker_that_outgrows_its_limit_is_stopped(pool):
    pool._memory_limit = 2**30
    [answer] = pool.run([python("[b'x' * 2**30, __import__('time').sleep(600)]")])
    assert answer.value.reason == "out-of-memory"


def test_a_group_that_keeps_hanging_is_given_up_and_not_passed(pool):
    answers = pool.run([python("__import__('time').sleep(600)", 0.1) for _ in range(5)])
    assert [answer.value.reason for answer in answers] == ["timeout"] * 3 + ["not-run"] * 2


def test_a_lock_that_a_library_makes_in_a_worker_leaves_no_named_semaphore(pool):
    [answer] = pool.run([python("__import__('multiprocessing').RLock()._semlock.name")])
    assert answer.value is None


def test_a_worker_serves_one_key(pool):
    pid = "__import__('os').getpid()"
    first, second, third = (
        answer.value for answer in pool.run([python(pid), python(pid), python(pid, key=2)])
    )
    assert first == second != third != os.getpid()


def test_work_is_shared_out_and_none_is_lost():
    with Pool(3) as pool:
        answers = list(pool.run([python(f"({number}, __import__('os').getpid())") for number in range(40)]))
    assert not any(isinstance(answer.value, Death) for answer in answers)
    assert sorted(answer.value[0] for answer in answers) == list(range(40))
    assert len({answer.value[1] for answer in answers}) == 3


def test_a_usage_error_in_a_worker_reaches_the_caller_with_its_hint(pool):
    with pytest.raises(UsageError, match="such as 2/4"):
        list(pool.run([Task("gfxgate.running.planning:parse_shard", ("x",), 60, None)]))
