import json
import subprocess
import sys

import pytest
from junitparser import JUnitXml

from support.repositories import KERNEL_FILE, Repository, small_project


def run_pytest(repository, *arguments):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *map(str, arguments)]
    env = repository.environment()
    return subprocess.run(command, cwd=repository.path, env=env, capture_output=True, text=True, check=False)


def test_it_is_silent_and_imports_nothing_in_a_project_that_does_not_use_it(tmp_path):
    repository = Repository(tmp_path)
    repository.write(
        "test_other.py",
        "import sys\n"
        "def test_light():\n"
        "    assert {name for name in sys.modules if name.startswith(('gfx', 'torch', 'triton', 'msgspec'))}"
        " == {'gfxgate', 'gfxgate.plugin'}\n",
    )
    done = run_pytest(repository, "-q")
    assert (done.returncode, "gfxgate" in done.stdout) == (0, False), done.stdout


def test_device_samples_reach_pytest_benchmark(tmp_path):
    repository = Repository(tmp_path)
    repository.write(
        "test_clock.py",
        "import pytest\n"
        "from gfxgate.plugin.clock import DeviceClock\n"
        "clock = DeviceClock()\n"
        "@pytest.mark.benchmark(timer=clock)\n"
        "def test_it(benchmark):\n"
        "    clock.replay(benchmark, [10, 30, 20])\n",
    )
    assert run_pytest(repository, "--benchmark-json", tmp_path / "b.json").returncode == 0
    [benchmark] = json.loads((tmp_path / "b.json").read_text())["benchmarks"]
    assert benchmark["stats"]["data"] == pytest.approx([10e-6, 30e-6, 20e-6])


def test_no_baseline_a_regression_and_a_dropped_case_are_failed_tests(tmp_path):
    repository = small_project(tmp_path)

    def perf(*arguments):
        options = [
            "--pyargs",
            "gfxsuites",
            "-m",
            "perf",
            "--gfx-on=emulator",
            "--junitxml",
            tmp_path / "j.xml",
        ]
        done = run_pytest(repository, *options, *arguments)
        cases = [case for suite in JUnitXml.fromfile(str(tmp_path / "j.xml")) for case in suite]
        return done, [case.name for case in cases if not case.is_passed]

    done, failed = perf()
    assert (done.returncode, failed) == (3, ["test_perf[double/triton/gfx942/perf/cost-fp32]"]), done.stdout
    assert "gfxgate baseline accept gfxgate-out/pytest/results.json" in done.stdout
    assert "emulated cost" in done.stdout
    repository.accept("gfxgate-out/pytest/results.json")
    assert perf()[0].returncode == 0

    repository.edit(KERNEL_FILE, "PASSES = 2", "PASSES = 3")
    done, failed = perf("-n", 1)
    assert (done.returncode, len(failed)) == (1, 1), done.stdout
    assert "+50" in done.stdout

    repository.edit("checks.py", "perf=True", "perf=False")
    done, failed = perf()
    assert (done.returncode, failed) == (3, ["test_perf[nothing-missing]"])
