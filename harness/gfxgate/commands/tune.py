"""`gfxgate tune`: search configurations on the local card."""

import typer

from gfxgate.errors import ExitCode
from gfxgate.tuning.options import CardTarget, CaseFiles, Keyword


def register(app: typer.Typer) -> None:
    app.command("tune")(tune)


def tune(keyword: Keyword = "", cases: CaseFiles = None, target: CardTarget = None) -> None:
    """Time every configuration of the built-in kernels on this card, and store those that beat the heuristic.

    Only configurations with right numbers are timed. The table is kept in the gfxkernels package, or in the
    folder that GFXGATE_TUNING_DIR names. Exit codes: 0 done, 1 a configuration was wrong, 3 no card.
    """
    from gfxgate.tuning.bench import open_bench
    from gfxgate.tuning.cases import case_name, timed_cases
    from gfxgate.tuning.printing import print_searches, with_progress
    from gfxgate.tuning.search import search, update_table
    from gfxkernels.tables import table_path

    chosen = timed_cases(keyword, cases or ())
    searches = {}
    with open_bench(target) as bench:
        path = table_path(bench.model)
        entries = update_table(path, bench.model, [])  # Find out now if it cannot be read or written.
        for family, case in with_progress(chosen, "Tuning"):
            found = searches[case_name(family, case)] = search(bench, family, case)
            entries = update_table(path, bench.model, [found])
    print_searches(searches)
    typer.echo(f"Entries for {bench.model} in {path}: {entries}. Renew its baselines if the table changed.")
    if any(outcome.wrong for found in searches.values() for outcome in found.outcomes.values()):
        raise typer.Exit(ExitCode.FAIL)
    if not all(found.times for found in searches.values()):
        raise typer.Exit(ExitCode.NO_VERDICT)
