"""scripts/install-clang, on a PATH where apt-get, sudo and id are stubs."""

import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/install-clang"
TOOL = '[ "$1" = --version ] && echo "LLVM version {}.1.7" || echo /bin/sh'


class Machine:
    def __init__(self, folder):
        self.folder = folder
        for name in ("sed", "env", "cp"):
            (folder / name).symlink_to(shutil.which(name))
        self.add("id", "echo 0")
        self.add("new-tool", TOOL.format(19))

    def add(self, name, body):
        (self.folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (self.folder / name).chmod(0o755)

    def add_apt(self):
        install = 'cp "$PATH/new-tool" "$PATH/clang++-19"; cp "$PATH/new-tool" "$PATH/llvm-objdump-19"'
        self.add("apt-get", f'echo "apt-get $*"; [ "$1" = update ] || {{ {install}; }}')

    def install(self, **variables):
        environment = {"PATH": str(self.folder), "ROCM_PATH": str(self.folder / "rocm"), **variables}
        return subprocess.run(["/bin/sh", SCRIPT], env=environment, capture_output=True, text=True)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_an_old_clang_is_not_enough_and_a_second_run_does_nothing(machine):
    machine.add("clang++", TOOL.format(14))
    machine.add_apt()
    first, second = machine.install(), machine.install()
    assert (first.returncode, second.returncode) == (0, 0)
    assert "clang-19 clang-tools-19 lld-19 llvm-19" in first.stdout
    assert second.stdout == ""


def test_a_user_goes_through_sudo(machine):
    machine.add("id", "echo 1000")
    machine.add_apt()
    assert "no sudo" in machine.install().stderr
    machine.add("sudo", 'echo sudo; "$@"')
    done = machine.install()
    assert (done.returncode, done.stdout.count("sudo\n")) == (0, 2)


@pytest.mark.parametrize(("apt", "cause"), [(None, "no apt-get"), ("exit 100", "could not"), ("", "on PATH")])
def test_failure_says_what_to_do(machine, apt, cause):
    if apt is not None:
        machine.add("apt-get", apt)
    done = machine.install()
    assert done.returncode == 1
    assert cause in done.stderr and "GFXGATE_CK=off" in done.stderr


def test_nothing_is_installed_when_ck_is_off(machine):
    machine.add_apt()
    done = machine.install(GFXGATE_CK="off")
    assert (done.returncode, done.stdout) == (0, "")
