"""The arguments of the commands that give a verdict."""

from pathlib import Path
from typing import Annotated

import typer

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="gfxgate's results.json, pytest-benchmark or Google Benchmark JSON, or JUnit XML.",
    ),
]
BaselinesFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The baselines, in place of the project's.")
]
Expect = Annotated[
    list[str] | None,
    typer.Option(
        metavar="T,T",
        help="Targets that must have results, in place of the policy's. gfx942:hardware demands a card.",
    ),
]
Base = Annotated[
    str | None, typer.Option(metavar="REF", help="Take the baselines and the policy from this commit.")
]
Require = Annotated[
    list[str] | None, typer.Option(metavar="IMPL", help="An implementation that may not be left out.")
]
AcrossCompilers = Annotated[
    bool, typer.Option("--across-compilers", help="Use another compiler's baseline if this has none.")
]
