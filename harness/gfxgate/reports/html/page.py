"""Choosing what the page leads with, and rendering it."""

import base64
import gzip
import hashlib
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files

import jinja2
from markupsafe import Markup

from gfxgate.gating import Outcome, Row, Verdict
from gfxgate.gating.verdict import GAINS
from gfxgate.reports import outline
from gfxgate.reports.html import charts, detail
from gfxgate.reports.html.history import History

_SHOWN = 25  # rows in a leading section; the list of all cases has the rest
_MAX_MESSAGE = 20_000
_RANK = {outcome: rank for rank, outcome in enumerate(Outcome)}


def render_page(verdict: Verdict, history: History) -> str:
    problems = [row for row in verdict.rows if _RANK[row.outcome] < _RANK[Outcome.PASS] and not row.change]
    changed = sorted((row for row in verdict.rows if _has_moved(row)), key=_worst_first)
    counts = Counter(row.outcome for row in verdict.rows)
    script = _asset("report.js")
    template = _environment().get_template("page.html")
    return template.render(
        verdict=verdict,
        label=outline.LABELS[verdict.outcome],
        counts=[(outcome, counts[outcome]) for outcome in Outcome if counts[outcome]],
        preface=outline.preface(verdict, 200),
        matrix=outline.matrix(verdict),
        problems=_leading_problems(problems),
        problem_count=len(problems),
        changed=_leading_changes(changed),
        changed_count=len(changed),
        compared_count=sum(row.change is not None for row in verdict.rows),
        rows=sorted(verdict.rows, key=_worst_first),
        notes=[*verdict.notes, *history.notes],
        axis=charts.Axis.around([row.change for row in verdict.rows if row.change]),
        history=history,
        style=Markup(_asset("report.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _has_moved(row: Row) -> bool:
    """Whether there is a finding about its speed, or an interval that leaves out zero."""
    return row.change is not None and bool(row.reason or not row.change.low <= 0 <= row.change.high)


def _worst_first(row: Row) -> tuple[int, float]:
    return _RANK[row.outcome], -row.change.amount if row.change else 0


def _leading_problems(rows: Sequence[Row]) -> list[Row]:
    """Failures come first, and among them those that have a picture."""
    ordered = sorted(rows, key=lambda row: (_RANK[row.outcome], not (row.result and row.result.mismatch)))
    return sorted(outline.most_telling(ordered, _SHOWN), key=_worst_first)


def _leading_changes(rows: Sequence[Row]) -> list[Row]:
    """The worst regressions, and the best gains however many regressions there are."""
    gains = [row for row in rows if row.reason in GAINS]
    return [row for row in rows if row.reason not in GAINS][:_SHOWN] + gains[-_SHOWN // 2 :]


def _asset(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


def _as_text(value: object) -> object:
    """Applied to every value before it is escaped, so that control characters show instead of acting."""
    return outline.printable(value) if type(value) is str and not value.isprintable() else value


def _clip(text: str) -> str:
    """A compiler's log names its error at the start or at the end."""
    if len(text) <= _MAX_MESSAGE:
        return text
    half, left_out = _MAX_MESSAGE // 2, len(text) - _MAX_MESSAGE
    return f"{text[:half]}\n[{left_out:,} more characters are in the results file]\n{text[-half:]}"


def _packed(markup: str) -> str:
    return base64.b64encode(gzip.compress(markup.encode(), compresslevel=6, mtime=0)).decode()


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        comparisons=detail.comparisons, facts=detail.facts, past=detail.past, error_map=charts.error_map
    )
    environment.filters.update(
        clip=_clip, packed=_packed, quantity=detail.quantity, grouped="{:,}".format, share="{:+z,.1%}".format
    )
    return environment
