"""Reads grouped forward convolution instances from CK's own lists."""

import functools
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from gfxkernels.conv.ck.errors import BuildError
from gfxkernels.conv.ck.sources import LISTS, Sources

# For each matrix unit: the kind of instance, its header, and which of that header's lists to read. The
# lists left out need another layout or a newer card.
_LISTS = {
    "xdl": (
        ("xdl", "xdl_instance", ("xdl_{}_instances", "xdl_{}_16x16_instances")),
        ("xdlv3", "xdl_comp_instance", ("xdl_{}_comp_instances", "xdl_{}_comp_instances_part2")),
    ),
    "wmma": (("wmma", "wmma_instance", ("wmma_{}_instances",)),),
}
_PREFIX = "device_grouped_conv_fwd_"
_LAYOUTS = {2: ("NHWGC", "GKYXC", "NHWGK"), 3: ("NDHWGC", "GKZYXC", "NDHWGK")}
DTYPES = {"fp16": "F16", "bf16": "BF16", "fp32": "F32"}
RANKS = tuple(_LAYOUTS)


@dataclass(frozen=True)
class Instance:
    """One row of a list, with every template argument filled in. Its layout is channels-last."""

    kind: str
    dtype: str
    rank: int
    header: str = field(repr=False)
    template: str = field(repr=False)
    arguments: tuple[tuple[str, str], ...] = field(repr=False)

    def _number(self, pattern: str) -> int:
        for name, value in self.arguments:
            if re.fullmatch(pattern, name) and value.isdecimal():
                return int(value)
        raise BuildError(f"{self.header}: a row of {self.template} gives no number for {pattern}")

    @property
    def threads(self) -> int:
        return self._number("BlockSize")

    @property
    def tile(self) -> tuple[int, int, int]:
        """What one workgroup covers of the implicit GEMM: output positions, filters, and one step of K."""
        return self._number("MPerBlock"), self._number("NPerBlock"), self._number("KPerBlock")

    @property
    def vectors(self) -> tuple[int, int, int]:
        """Elements in one access to the input, the weights and the output."""
        return (
            self._number("ABlockTransferSrcScalarPerVector"),
            self._number("BBlockTransferSrcScalarPerVector"),
            self._number(r"C\w+ScalarPerVector_NPerBlock"),
        )

    def __str__(self) -> str:
        """The digest tells apart rows that differ in a parameter that the name leaves out."""
        digest = hashlib.sha256(",".join(value for _, value in self.arguments).encode()).hexdigest()[:4]
        tile, vectors = "x".join(map(str, self.tile)), "".join(map(str, self.vectors))
        return f"{self.kind}_{self.dtype}_{self.rank}d_{tile}_v{vectors}_{digest}"


def read(sources: Sources, unit: str, dtype: str, rank: int) -> list[Instance]:
    """All instances for one matrix unit, dtype and rank, in CK's order: its generic instance is first."""
    found: dict[str, Instance] = {}
    parameters = functools.cache(functools.partial(_parameters, sources))
    for kind, stem, names in _LISTS[unit]:
        header = f"{LISTS}/{_PREFIX}{stem}.hpp"
        text = _code(sources, header)
        for name in names:
            for template, values in _rows(text, _PREFIX + name.format(DTYPES[dtype].lower()), header):
                arguments = dict(zip(parameters(header, template), values, strict=False))
                if arguments.get("ADataType") == DTYPES[dtype]:
                    bound = tuple((arguments | _bindings(rank)).items())
                    instance = Instance(kind, dtype, rank, header, template, bound)
                    found.setdefault(str(instance), instance)
    return list(found.values())


def _bindings(rank: int) -> dict[str, str]:
    """What the lists leave open: a plain convolution of any filter size, with nothing fused."""
    x_layout, w_layout, out_layout = _LAYOUTS[rank]
    return {
        "NDimSpatial": str(rank),
        "ALayout": x_layout,
        "BLayout": w_layout,
        "DsLayout": "Tuple<>",
        "ELayout": out_layout,
        "DsDataType": "Tuple<>",
        "CDEElementwiseOperation": "PassThrough",
        "ConvForwardSpecialization": "ConvolutionForwardSpecialization::Default",
    }


def _code(sources: Sources, header: str) -> str:
    """A header without its comments; empty if this version of CK does not have it."""
    path = sources.locate(header)
    return re.sub(r"//[^\n]*|/\*.*?\*/", "", path.read_text(errors="replace"), flags=re.S) if path else ""


def _rows(text: str, name: str, header: str) -> Iterator[tuple[str, list[str]]]:
    """The template and arguments of each row. Rows under a preprocessor condition are for other cards."""
    match = re.search(rf"\busing\s+{name}\s*=\s*std::tuple\s*<(.*?)>\s*;", text, flags=re.S)
    if not match:
        return
    for row in _split(re.sub(r"#\s*if.*?#\s*endif", "", match[1], flags=re.S)):
        if not (parts := re.fullmatch(r"(\w+)<(.*)>", row := re.sub(r"\s+", "", row))):
            raise BuildError(f"{header}: {name} has a row that is not an instance: {row[:80]}")
        yield parts[1], _split(parts[2])


def _parameters(sources: Sources, header: str, template: str) -> list[str]:
    """The names of a device operation's template parameters, from the header that defines it."""
    for included in re.findall(r'#include "(\S+/impl/\S+)"', _code(sources, header)):
        before, *after = re.split(rf">\s*struct\s+{template}\b", _code(sources, included), maxsplit=1)
        if after:
            declared = _split(re.split(r"\btemplate\s*<", before)[-1])
            return [parameter.partition("=")[0].split()[-1] for parameter in declared]
    raise BuildError(f"{header}: none of the headers that it includes defines {template}")


def _split(text: str) -> list[str]:
    """Splits at the commas that are outside all brackets."""
    pieces, depth = [""], 0
    for character in text:
        depth += (character in "<(") - (character in ">)")
        if character == "," and depth == 0:
            pieces.append("")
        else:
            pieces[-1] += character
    return [piece.strip() for piece in pieces if piece.strip()]
