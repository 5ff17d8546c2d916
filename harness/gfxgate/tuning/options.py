"""The command-line options that `tune` and `peers` share. It imports neither torch nor Triton."""

from pathlib import Path
from typing import Annotated

from typer import Option

Keyword = Annotated[
    str, Option("-k", metavar="EXPR", help="Only cases whose name matches, as in pytest: 'gemm and fp16'.")
]
CaseFiles = Annotated[
    list[Path] | None, Option("--cases", metavar="FILE", help="The shapes of this workload file instead.")
]
CardTarget = Annotated[
    str | None,
    Option("--target", metavar="T", help="The architecture of the card to use. Default: the first."),
]
