import io
import json
from xml.etree import ElementTree

import pytest
from rich.console import Console

from gfxgate.importers import read_results
from gfxgate.reports import markdown, print_verdict, publish_to_github, write_reports
from gfxgate.results import Status, Variant
from support.gate_runs import checked, counted, judge, run_of

NASTY = "[red]x[/blue] <b>|`` @team 100%,\x00\x1b[31m\n::error::y ##[error]z"
CLEAN = run_of(checked(), counted())


def on_terminal(verdict, **options):
    console = Console(file=io.StringIO(), width=100, **{"force_terminal": False} | options)
    print_verdict(verdict, console)
    return console.file.getvalue()


def nasty_verdict(count=1):
    failures = (checked(f"{NASTY}{n}", status=Status.FAILED, message=NASTY * 20) for n in range(count))
    return judge([], run_of(*failures, checked(impl=NASTY, status=Status.DECLINED), notes=(NASTY,)))


def test_the_terminal_shows_cause_and_command_and_ends_with_the_verdict():
    wrong = checked(status=Status.FAILED, reason="wrong-result", message="3 wrong", repeat="gfxgate run -k a")
    variants = (Variant("big", Status.PASSED, True, 150), Variant("small", Status.PASSED, score=100))
    text = on_terminal(judge(CLEAN, run_of(wrong, counted(800, variants=variants))))
    for part in (wrong.id, "3 wrong", "repeat: gfxgate run -k a", "emulated", "1,000 -> 800, -20.0%"):
        assert part in text
    assert "big takes 50% more instructions than small" in text
    assert text.splitlines()[-1] == "FAIL: 1 failed, 1 passed"


def test_colour_follows_the_console():
    verdict = judge(CLEAN, CLEAN)
    assert "\x1b[1;32mPASS" in on_terminal(
        verdict, force_terminal=True, color_system="standard", no_color=False
    )
    assert "\x1b" not in on_terminal(verdict)


def test_one_odd_failure_is_not_lost_among_many():
    many = [checked(str(n), status=Status.FAILED, reason="wrong-result") for n in range(1500)]
    text = on_terminal(judge([], run_of(*many, checked("z", status=Status.FAILED, reason="crash"))))
    assert "numerics/z: crash" in text
    assert "and 1,491 more" in text
    assert len(text.splitlines()) < 40


def test_names_stay_text_on_the_terminal():
    text = on_terminal(nasty_verdict())
    assert "[red]x[/blue]" in text
    assert not any(mark in text for mark in ("\x00", "\x1b", "##["))
    assert not any(line.lstrip().startswith("::") for line in text.splitlines())


def test_names_stay_text_in_markdown():
    rendered = pytest.importorskip("markdown_it").MarkdownIt("commonmark").enable("table")
    tokens = rendered.parse(markdown(nasty_verdict()))
    inline = [child for token in tokens for child in token.children or ()]
    assert any("@team" in child.content for child in inline)
    assert all(child.type == "code_inline" for child in inline if "@team" in child.content)
    assert not any("html" in token.type for token in [*tokens, *inline])


def test_markdown_fits_a_comment():
    text = markdown(nasty_verdict(200))
    assert text.splitlines()[0].endswith("FAIL: 200 failed, 1 declined")
    assert len(text.encode()) < 65_536


@pytest.mark.parametrize(
    ("run", "failures", "errors", "code"),
    [
        (CLEAN, 0, 0, 0),
        (run_of(checked(), counted(2000)), 1, 0, 1),
        (run_of(checked()), 0, 1, 3),
        (run_of(checked(), counted(), shard=(1, 2)), 0, 1, 3),
    ],
)
def test_junit_is_green_only_on_a_pass_and_reads_back_the_same(tmp_path, run, failures, errors, code):
    write_reports(judge(CLEAN, run), tmp_path)
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert (int(root.get("failures")), int(root.get("errors"))) == (failures, errors)
    assert counted().id in [case.get("name") for case in root.iter("testcase")]
    assert judge([], read_results(tmp_path / "junit.xml")).exit_code == code
    stored = json.loads((tmp_path / "verdict.json").read_text())
    assert (stored["format"], stored["version"], stored["exit_code"]) == ("gfxgate-verdict", 1, code)


def test_junit_escapes_what_xml_forbids(tmp_path):
    write_reports(nasty_verdict(), tmp_path)
    assert r"100%,\x00" in ElementTree.parse(tmp_path / "junit.xml").find(".//failure").text


def test_github_gets_ten_escaped_annotations_and_an_appended_summary(tmp_path, monkeypatch, capsys):
    page = tmp_path / "step.md"
    page.write_text("earlier\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(page))
    publish_to_github(nasty_verdict(30))
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 10
    for line in lines:
        _, command, message = line.split("::", 2)
        assert command.startswith("error title=") and "100%25%2C" in command and command.endswith("failed")
        assert "%0A" in message
    assert page.read_text("utf-8").startswith("earlier\n## ")
