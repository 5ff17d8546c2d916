"""The `-k` filter: pytest's expressions of words, `and`, `or`, `not` and brackets."""

import ast
import re
from collections.abc import Callable, Collection

from gfxgate.errors import UsageError

_OPERATORS = {"and", "or", "not", "(", ")"}


def keyword_filter(expression: str, ids: Collection[str] = ()) -> Callable[[str], bool]:
    """A word matches the ids that hold it, in any letter case. A whole one of `ids` matches only itself."""
    tokens = re.findall(r"[()]|[^\s()]+", expression)
    if not tokens:
        return lambda _: True
    whole = {token for token in tokens if token in ids}
    python = " ".join(token if token in _OPERATORS else f"w{place}" for place, token in enumerate(tokens))
    refusal = UsageError(
        f"cannot read -k {expression!r}",
        hint="Join words with and, or, not and brackets: -k 'gemm and not fp32'.",
    )

    def holds(node: ast.expr, name: str) -> bool:
        match node:
            case ast.Name(id=label):
                word = tokens[int(label[1:])]
                return word == name if word in whole else word.lower() in name.lower()
            case ast.UnaryOp(operand=operand):
                return not holds(operand, name)
            case ast.BoolOp(op=operator, values=values):
                combine = all if isinstance(operator, ast.And) else any
                return combine([holds(value, name) for value in values])
        raise refusal

    try:
        tree = ast.parse(python, mode="eval").body
        holds(tree, "")
    except (SyntaxError, RecursionError, MemoryError):
        raise refusal from None
    return lambda name: holds(tree, name)
