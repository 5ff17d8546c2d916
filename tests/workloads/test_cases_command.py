import json
import subprocess
import sys

LOG = (
    "MIOpenDriver conv -n 2\nMIOpenDriver conv -F 2\nMIOpenDriver conv -n 2\nhipblaslt-bench -m 3 -n 4 -k 5\n"
)


def cases(*arguments, flags=(), text=None):
    command = [sys.executable, *flags, "-m", "gfxgate", "cases", *arguments]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


def test_json_from_a_pipe_without_importing_torch():
    done = cases("/dev/stdin", "--json", flags=["-X", "importtime"], text=LOG)
    printed = json.loads(done.stdout)
    assert [(c["lines"], c["family"], c["dtype"], c["shapes"]) for c in printed["cases"]] == [
        ([1, 3], "conv", "fp32", {"x": [2, 3, 32, 32], "w": [32, 3, 3, 3], "out": [2, 32, 30, 30]}),
        ([4], "gemm", "fp16", {"a": [3, 5], "b": [5, 4], "out": [3, 4]}),
    ]
    assert [(s["line"], s["reason"][:8]) for s in printed["skipped"]] == [(2, "backward")]
    assert not {"torch", "triton"} & set(done.stderr.split())


def test_the_listing_says_what_is_not_covered():
    done = cases("/dev/stdin", text=LOG)
    assert done.returncode == 0
    assert "(lines 1, 3)" in done.stdout
    assert "not covered: the backward directions" in done.stdout
    assert "skipped line 2: backward" in done.stdout
    assert done.stdout.endswith("2 cases from 3 lines; 1 line skipped.\n")


def test_a_missing_file_is_bad_usage(tmp_path):
    done = cases(str(tmp_path / "absent.log"))
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: cannot read")
