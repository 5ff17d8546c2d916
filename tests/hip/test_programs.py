"""`gfxgate hipcc` and `gfxgate exec`, on programs that check themselves."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gfxemu.engine.execution import EmulationOptions
from gfxgate.running.programs import HipProgram
from gfxgate.targets import DEFAULT_TARGETS
from support.hip import gfxgate, hipcc, require_compiler

SOURCES = Path(__file__).with_name("programs")
CHECKS = [
    "copies",
    "variables",
    "functions",
    "function_pointers",
    "generic_pointers",
    "packed_locals",
    "indexed_registers",
    "types",
]


@pytest.fixture(scope="module")
def right(tmp_path_factory):
    program = tmp_path_factory.mktemp("a folder") / "right"
    hipcc(SOURCES / "right.hip", "-o", program)
    return program


@pytest.fixture(scope="module")
def wrong(tmp_path_factory):
    program = tmp_path_factory.mktemp("wrong") / "wrong"
    hipcc("--offload-arch=gfx942", "-w", SOURCES / "wrong.hip", "-o", program)
    return program


def run(target, *command):
    verdict = HipProgram(list(map(str, command)), EmulationOptions()).check([target], None)
    return verdict.exit_code, verdict.rows[0]


def line_of(comment):
    lines = (SOURCES / "wrong.hip").read_text().splitlines()
    return f"wrong.hip:{1 + next(number for number, line in enumerate(lines) if comment in line)}\n"


@pytest.mark.parametrize("target", DEFAULT_TARGETS)
@pytest.mark.parametrize("check", CHECKS)
def test_a_clean_program_passes(right, target, check):
    code, row = run(target, right, check)
    assert code == 0, row.message


@pytest.mark.parametrize("target", DEFAULT_TARGETS)
def test_a_program_prints_from_both_sides(right, target, capfd):
    assert run(target, right, "printing")[0] == run(target, right, "properties")[0] == 0
    assert capfd.readouterr().out == f"from a lane -65 0.25 10000000000 z%\n{target}\n"


@pytest.mark.parametrize(
    ("check", "code", "reason", "words"),
    [
        ("overrun", 1, "out-of-bounds-write", ["past the end of device allocation 1", line_of("the store")]),
        ("use_after_free", 1, "out-of-bounds-write", ["after it was freed", line_of("the store")]),
        ("host_pointer", 1, "out-of-bounds-write", ["not device memory"]),
        ("assertion", 1, "trap", [line_of("the assertion")]),
        ("race", 1, "lds-race", ["wrong.hip:"]),
        ("large_block", 1, "launch-limit", ["2048 work-items"]),
        ("double_free", 1, "invalid-call", ["freed twice"]),
        ("long_copy", 1, "out-of-bounds-read", ["256 bytes long", "hipMemcpy"]),
        ("expects_zeros", 1, "exit-status", ["status 1"]),
        ("status", 1, "exit-status", ["status 7"]),
        ("crash", 1, "exit-status", ["signal 6"]),
        ("nothing", 3, "no-launch", []),
        ("unmodelled", 3, "unsupported", ["hipIpcCloseMemHandle"]),
        ("giving_up", 3, "unsupported", ["hipIpcCloseMemHandle"]),
    ],
)
def test_what_is_wrong_or_unknown_never_passes(wrong, check, code, reason, words):
    got, row = run("gfx942", wrong, check)
    assert (got, row.reason) == (code, reason)
    assert [word for word in words if word not in row.message] == []


def test_a_fault_in_a_grandchild_counts_though_its_status_is_dropped(wrong):
    assert run("gfx942", "sh", "-c", '"$0" clean; "$0" overrun; "$0" clean; true', wrong)[0] == 1


def test_a_failure_of_the_emulator_is_no_verdict(wrong, monkeypatch):
    monkeypatch.setattr("gfxemu.Device.launch", lambda *arguments, **options: 1 / 0)
    code, row = run("gfx942", wrong, "clean")
    assert code == 3 and "ZeroDivisionError" in row.message


def test_code_for_another_target_names_the_flag(wrong):
    code, row = run("gfx90a", wrong, "clean")
    assert code == 1 and "--offload-arch=gfx90a" in row.message


def test_results_are_gated_by_their_cost(wrong, tmp_path):
    def gated(check):
        options = ["--target", "gfx942", "--out", "out", "--case", "one"]
        assert gfxgate("exec", *options, "--", wrong, check, cwd=tmp_path).returncode == 0
        return gfxgate(
            "gate", "out/results.json", "--expect", "gfx942", "--out", "out", cwd=tmp_path
        ).returncode

    assert gated("clean") == 0
    gfxgate("baseline", "accept", "out/results.json", "--reason", "first", cwd=tmp_path)
    assert gated("twice") == 1
    assert json.loads((tmp_path / "out/verdict.json").read_text())["rows"][0]["reason"] == "costlier"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["--", "./absent"], "cannot start ./absent"), (["--target", "sm_90", "true"], "not a target")],
)
def test_bad_usage(arguments, words):
    require_compiler()
    done = gfxgate("exec", *arguments)
    assert done.returncode == 2 and words in done.stderr


def test_a_compile_error_is_a_failure_with_the_message(tmp_path):
    require_compiler()
    (tmp_path / "a.hip").write_text("__attribute__((global)) void f() { absent(); }")
    done = gfxgate("hipcc", "--offload-arch=gfx942", "-c", "a.hip", cwd=tmp_path)
    assert done.returncode == 1 and "a.hip:1:36: error: use of undeclared identifier" in done.stderr


def test_without_exec_a_program_says_how_to_run_it(wrong):
    done = subprocess.run([wrong, "clean"], capture_output=True, text=True)
    assert done.returncode == 3 and "gfxgate exec" in done.stderr


def test_openmp_loops_run_with_or_without_its_library(tmp_path):
    (tmp_path / "sum.cpp").write_text("""
        int main()
        {
            int sum = 0;
            #pragma omp parallel for reduction(+ : sum)
            for(int i = 0; i < 10; ++i) sum += i;
            return sum;
        }
    """)
    hipcc("--offload-arch=gfx942", "-fopenmp", "sum.cpp", "-o", "sum", cwd=tmp_path)
    assert subprocess.call([tmp_path / "sum"]) == 45


def test_host_code_that_is_compiled_alone_finds_the_device_code_that_is_linked_in(tmp_path):
    (tmp_path / "embed.s").write_text(
        '.section .hip_fatbin,"a"\n.globl __hip_fatbin\n.p2align 12\n__hip_fatbin:\n.incbin "device.hipfb"\n'
    )
    source = ("--offload-arch=gfx942", "-w", "-fuse-cuid=none", SOURCES / "wrong.hip")
    hipcc(*source, "--genco", "-o", "device.hipfb", cwd=tmp_path)
    hipcc(*source, "--cuda-host-only", "-c", "-o", "host.o", cwd=tmp_path)
    hipcc("-c", "embed.s", cwd=tmp_path)
    hipcc("host.o", "embed.o", "-o", "whole", cwd=tmp_path)
    assert [run("gfx942", tmp_path / "whole", check)[0] for check in ("clean", "overrun")] == [0, 1]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
@pytest.mark.parametrize(
    ("language", "compiler", "lines"),
    [
        ("HIP", "gfxgate-clang++", ""),
        ("CXX", "gfxgate-hipcc", "find_package(hip REQUIRED)\ntarget_link_libraries(a hip::device)"),
    ],
)
def test_a_cmake_project_builds_and_ctest_runs(tmp_path, language, compiler, lines):
    require_compiler()
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.21)
        project(a LANGUAGES {language})
        add_executable(a "{SOURCES / "wrong.hip"}")
        set_source_files_properties("{SOURCES / "wrong.hip"}" PROPERTIES LANGUAGE {language})
        {lines}
        enable_testing()
        add_test(clean a clean)
        add_test(overrun a overrun)
    """)
    settings = [
        f"-DCMAKE_{language}_COMPILER={Path(sys.executable).with_name(compiler)}",
        f"-DCMAKE_PREFIX_PATH={gfxgate('hipcc', '--print-rocm-path').stdout.strip()}",
        *(f"-D{name}=gfx942" for name in ("CMAKE_HIP_ARCHITECTURES", "GPU_TARGETS")),
    ]
    for arguments in ([*settings, "."], ["--build", "."]):
        subprocess.run(["cmake", *arguments], cwd=tmp_path, check=True)
    codes = [run("gfx942", "ctest", "--test-dir", tmp_path, "-R", name)[0] for name in ("clean", "overrun")]
    assert codes == [0, 1]
