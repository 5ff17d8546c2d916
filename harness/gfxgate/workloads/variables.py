"""Filling in the constants of a shell script, without running it."""

import re
from collections import Counter

_MAX_GROWTH = 1 << 22

_ASSIGNMENT = re.compile(
    r"""(?:export[ ]+|readonly[ ]+|set[ ]+)? (?P<name>[A-Za-z_]\w*) =
        (?P<value> "[^"`]*" | '[^']*' | [^\s"'`;()|&]+ ) [ \t]* ;? [ \t]* (?:[ \t]\#.*)?""",
    re.VERBOSE,
)
_USE = re.compile(r"\$\{(\w+)\}|\$([A-Za-z_]\w*)|%([A-Za-z_]\w*)%")
_WRITE = re.compile(
    r"(?<![\w-])(\w+)(?:[-+*/:]?=|\+\+|--(?!\w))|\b(?:for|select|unset) +(\w+)|\bread +(.{1,200})"
)


def fill_in_constants(script: str) -> str:
    """Replace each variable that is set exactly once, on an earlier line of its own.

    Any other could hold several values, so it stays and its command is skipped. Line numbers are kept.
    """
    if not _USE.search(script):
        return script
    writes = Counter(name for groups in _WRITE.findall(script) for name in " ".join(groups).split())
    constants: dict[str, tuple[str, int]] = {}  # name -> value, index of its line
    lines = script.split("\n")
    growth = 0

    def value_of(use: re.Match[str]) -> str:
        nonlocal growth
        name = use[1] or use[2] or use[3]
        if name not in constants or growth > _MAX_GROWTH:
            return use[0]
        value, index = constants[name]
        growth += len(value)
        lines[index] = ""  # a part of a command is not a command
        return value

    for index, line in enumerate(lines):
        lines[index] = _USE.sub(value_of, line)
        assignment = _ASSIGNMENT.fullmatch(lines[index])
        if assignment and writes[assignment["name"]] == 1:
            constants[assignment["name"]] = (assignment["value"].strip("\"'"), index)
    return "\n".join(lines)
