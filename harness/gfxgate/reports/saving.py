"""The report files of one verdict."""

from pathlib import Path

import msgspec

from gfxgate.files import write_atomically
from gfxgate.gating.verdict import FORMAT, FORMAT_VERSION, Verdict
from gfxgate.reports.summary import markdown


def write_reports(verdict: Verdict, out_dir: Path) -> None:
    """Write junit.xml, summary.md and verdict.json."""
    from gfxgate.reports.junit import junit_xml  # its XML libraries are slow to import

    header = {"format": FORMAT, "version": FORMAT_VERSION, "exit_code": verdict.exit_code}
    document = header | msgspec.structs.asdict(verdict)
    write_atomically(out_dir / "junit.xml", junit_xml(verdict))
    write_atomically(out_dir / "summary.md", markdown(verdict))
    write_atomically(out_dir / "verdict.json", msgspec.json.encode(document) + b"\n")
