"""A matrix product from its settings, in the column-major terms of BLAS."""

from gfxgate.workloads.records import Dtype, GemmWorkload, Shape
from gfxgate.workloads.settings import Settings, Unusable, check_size

_DEFAULT_SIZE = 128
_FP32_SUMS = {"s", "f32_r", "c_f32_r", "c32f", "f32", "fp32"}
_COARSER_SUMS = {"h", "f16_r", "bf16_r", "c16f", "x", "xf32_r", "c_xf32_r", "f32_f16_r", "f32_bf16_r"}
_FEATURES = {
    "grouped_gemm": "grouped GEMM",
    "gradient": "a backward epilogue",
    "bias_vector": "a bias epilogue",
    "use_e": "an auxiliary output",
    "amaxD": "an amax output",
    "swizzleA": "a swizzled layout",
    "swizzleB": "a swizzled layout",
    **dict.fromkeys(["scaleA", "scaleB", "scaleC", "scaleD", "scaleAlpha_vector"], "scaling"),
}
FEATURE_NAMES = tuple(_FEATURES)


def gemm_workload(settings: Settings, precision: str, *, batched: bool = True) -> GemmWorkload:
    """`precision` applies unless the settings name one. Only a `batched` routine heeds batch_count."""
    dtype = _common_dtype(settings, precision)
    _refuse_epilogues(settings)
    notes = _arithmetic_notes(settings)
    m, n, k = (settings.integer(name, _DEFAULT_SIZE) for name in "mnk")
    batch = settings.integer("batch_count", 1)
    if batch > 1 and not batched:
        notes.append("the batch count, which this function ignores")
        batch = 1

    operands = {
        "a": ("a", (m, k), settings.transposed("transA")),
        "b": ("b", (k, n), settings.transposed("transB")),
        "out": (_output_letter(settings), (m, n), False),
    }
    shapes: dict[str, Shape] = {}
    strides: dict[str, Shape] = {}
    for tensor, (letter, shape, transposed) in operands.items():
        length, count = reversed(shape) if transposed else shape
        leading = _stride(settings, f"ld{letter}", length, length, notes)
        shapes[tensor], strides[tensor] = shape, (leading, 1) if transposed else (1, leading)
        if batch > 1:
            # Inputs may overlap or be shared across the batch; outputs may not.
            least = leading * count if tensor == "out" else 0
            step = _stride(settings, f"stride_{letter}", leading * count, least, notes)
            shapes[tensor], strides[tensor] = (batch, *shape), (step, *strides[tensor])
        check_size([shapes[tensor], (_span(shapes[tensor], strides[tensor]),)])
    return GemmWorkload(dtype=dtype, shapes=shapes, strides=strides, not_covered=tuple(notes))


def _output_letter(settings: Settings) -> str:
    """hipBLASLt and the _ex routines write D, which is laid out like C unless it is described."""
    function = settings.text("function", "matmul")
    has_d = function == "matmul" or function.endswith("_ex")
    return "d" if has_d and ("ldd" in settings or "stride_d" in settings) else "c"


def _stride(settings: Settings, name: str, packed: int, least: int, notes: list[str]) -> int:
    """The bench programs raise a stride that is too small, and published scripts rely on that."""
    given = settings.integer(name, packed, least=0)
    if 0 < given < least:
        notes.append(f"{settings.quote(name)}, which is too small and is raised to {least}")
    return max(given, least)


def _span(shape: Shape, strides: Shape) -> int:
    return 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def _common_dtype(settings: Settings, precision: str) -> Dtype:
    precision = settings.text("precision", precision)
    dtypes = {letter: settings.dtype(f"{letter}_type", precision) for letter in "abcd"}
    if len(set(dtypes.values())) > 1:
        listed = ", ".join(f"{letter.upper()} {dtype}" for letter, dtype in dtypes.items())
        raise Unusable(f"mixed types ({listed}) are not supported")
    return dtypes["a"]


def _refuse_epilogues(settings: Settings) -> None:
    for name, feature in _FEATURES.items():
        if settings.text(name, "0") not in ("0", "false"):
            raise Unusable(f"{feature} ({name}) is not supported")
    if settings.text("activation_type", "none") != "none":
        raise Unusable(f"an activation epilogue ({settings.quote('activation_type')}) is not supported")


def _arithmetic_notes(settings: Settings) -> list[str]:
    notes = []
    if not settings.equals("alpha", 1):
        notes.append("alpha other than 1")
    if not settings.equals("beta", 0):
        notes.append("beta other than 0")
    sums = settings.text("compute_type", "s")
    if sums not in _FP32_SUMS | _COARSER_SUMS:
        raise Unusable(f"{settings.quote('compute_type')} is not supported: sums are kept in fp32")
    if sums in _COARSER_SUMS or not settings.equals("math_mode", 0):
        notes.append("arithmetic coarser than fp32")
    return notes
