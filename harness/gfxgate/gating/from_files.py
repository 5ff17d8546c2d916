"""The gate with its inputs read from the project around the current folder."""

from collections.abc import Sequence
from pathlib import Path

from gfxgate.baselines import load_baselines
from gfxgate.gating.judging import gate
from gfxgate.gating.verdict import Verdict
from gfxgate.importers import read_results
from gfxgate.policy import find_root, load_policy, policy_changes


def judge_files(
    files: Sequence[Path],
    *,
    baselines: Path | None = None,
    expect: Sequence[str] = (),
    base: str | None = None,
    require: Sequence[str] = (),
    across_compilers: bool = False,
) -> Verdict:
    """The verdict on result files. With `base`, the policy and the baselines are that commit's."""
    runs = [read_results(file) for file in files]
    root = find_root(Path.cwd())
    proposed = load_policy(root)
    policy = proposed if base is None else load_policy(root, base)
    return gate(
        runs,
        load_baselines(baselines, root, policy, base),
        policy,
        expect=expect,
        across_compilers=across_compilers,
        require=require,
        policy_changes=policy_changes(policy, proposed),
        sources=[str(file) for file in files],
    )
