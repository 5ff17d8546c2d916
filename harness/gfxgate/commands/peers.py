"""`gfxgate peers`: our kernels beside PyTorch's and the roofline."""

from typing import Annotated

import typer

from gfxgate.commands._options import comma_separated
from gfxgate.errors import ExitCode, UsageError
from gfxgate.tuning.options import CardTarget, CaseFiles, Keyword

PEERS = ("aten", "inductor")


def register(app: typer.Typer) -> None:
    app.command("peers")(peers)


def peers(
    keyword: Keyword = "",
    cases: CaseFiles = None,
    peer: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="aten or inductor. Default: both.")
    ] = None,
    target: CardTarget = None,
) -> None:
    """Time the built-in kernels beside PyTorch's on this card, with their share of the measured roofline.

    It compares with no baseline; `gfxgate run --peer` gates the peers. Exit codes: 0 done, 1 one of our
    kernels was wrong, 3 no card.
    """
    names = tuple(dict.fromkeys(comma_separated("--peer", peer))) or PEERS
    if unknown := set(names) - set(PEERS):
        raise UsageError(f"no peer is called {min(unknown)}", hint=f"The peers are {' and '.join(PEERS)}.")

    from gfxgate.families.dtypes import dtype_name
    from gfxgate.tuning.bench import open_bench
    from gfxgate.tuning.cases import timed_cases
    from gfxgate.tuning.comparison import OURS, compare
    from gfxgate.tuning.printing import print_comparisons, with_progress
    from gfxgate.tuning.roofline import Roofline

    chosen = timed_cases(keyword, cases or ())
    with open_bench(target) as bench:
        roofline = Roofline(bench)
        found = [compare(bench, roofline, *pair, names) for pair in with_progress(chosen, "Timing")]
        dtypes = dict.fromkeys(case.dtype for family, case in chosen if family.flops)
        rates = [f"{dtype_name(each)} {roofline.flops_per_micro(each) / 1e6:.0f} TFLOP/s" for each in dtypes]
        ceilings = ", ".join([f"copy {roofline.bytes_per_micro() / 1e3:.0f} GB/s", *rates])
    typer.echo(f"{bench.model}: {ceilings}")
    print_comparisons(found, names)
    ours = [each.outcomes[OURS] for each in found]
    if any(outcome.problem for outcome in ours):
        raise typer.Exit(ExitCode.FAIL if any(outcome.wrong for outcome in ours) else ExitCode.NO_VERDICT)
