"""The convolution's entry points."""

from dataclasses import dataclass

import torch

from gfxkernels.checks import FLOAT_NAMES, require_config
from gfxkernels.conv.ck import library, settings
from gfxkernels.conv.ck.availability import build_jobs
from gfxkernels.conv.ck.library import Library
from gfxkernels.conv.ck.lists import Instance
from gfxkernels.conv.ck.selection import select
from gfxkernels.conv.ck.shapes import Shape
from gfxkernels.conv.problem import Convolution, PerAxis
from gfxkernels.permute import permute_copy

_ALIGNMENT = 16  # The widest access, in bytes.


@dataclass(frozen=True)
class _Offer:
    """A problem, and the instances that CK says can take it."""

    shape: Shape
    valid: dict[Instance, Library]

    def pick(self) -> Instance:
        return select(list(self.valid), self.shape)


def conv(
    out: torch.Tensor,
    x: torch.Tensor,
    w: torch.Tensor,
    stride: PerAxis,
    padding: PerAxis,
    dilation: PerAxis,
    groups: int,
    *,
    config: Instance | None = None,
) -> str:
    """`out[...] = conv2d(...)` or `conv3d(...)`, in any layout. Returns the name of the instance that ran.

    Raises NotImplementedError if no instance that is built takes the problem.
    """
    offer = _offer(out, x, w, stride, padding, dilation, groups)
    instance = config or offer.pick()
    require_config(instance, Instance)
    if instance not in offer.valid:
        raise NotImplementedError(f"CK's {instance} does not take this problem")
    w = _staged(w.detach(), fill=True)
    batch = offer.shape.batch
    for part, images in zip(out.detach().split(batch), x.detach().split(batch), strict=True):
        result = _staged(part, fill=False)
        offer.valid[instance].run(offer.shape.with_batch(len(part)), result, _staged(images, fill=True), w)
        if result is not part:
            permute_copy(part, result)
    return str(instance)


def candidates(
    out: torch.Tensor,
    x: torch.Tensor,
    w: torch.Tensor,
    stride: PerAxis,
    padding: PerAxis,
    dilation: PerAxis,
    groups: int,
) -> list[Instance]:
    """The instances that take the problem, in the order that GFXGATE_CK_INDEX counts. Declines as `conv`."""
    return list(_offer(out, x, w, stride, padding, dilation, groups).valid)


def choose(
    out: torch.Tensor,
    x: torch.Tensor,
    w: torch.Tensor,
    stride: PerAxis,
    padding: PerAxis,
    dilation: PerAxis,
    groups: int,
) -> Instance:
    """The candidate that the environment names, or else the immediate pick. Declines as `conv`."""
    return _offer(out, x, w, stride, padding, dilation, groups).pick()


def _offer(
    out: torch.Tensor,
    x: torch.Tensor,
    w: torch.Tensor,
    stride: PerAxis,
    padding: PerAxis,
    dilation: PerAxis,
    groups: int,
) -> _Offer:
    if x.dtype not in FLOAT_NAMES:
        raise NotImplementedError(f"no CK instance is built for {x.dtype}")
    problem = Convolution.of(out, x, w, stride, padding, dilation, groups)
    arch, dtype, rank = problem.device.arch, FLOAT_NAMES[x.dtype], x.dim() - 2
    shape = Shape.of(problem, rank)
    builds = [job for job in build_jobs(arch) if (job.instance.dtype, job.instance.rank) == (dtype, rank)]
    if not builds:
        raise NotImplementedError(
            f"no CK instance is built for {dtype} in {rank}D on {arch}; {settings.INSTANCES} widens the set"
        )
    loaded = {job.instance: library.load(job) for job in builds}
    valid = {instance: dll for instance, dll in loaded.items() if dll.supports(shape)}
    if not valid:
        refusing = ", ".join(dll.description for dll in loaded.values())
        raise NotImplementedError(f"CK refuses this problem in every instance that is built: {refusing}")
    return _Offer(shape, valid)


def _staged(tensor: torch.Tensor, *, fill: bool) -> torch.Tensor:
    """The tensor itself if it is dense, channels-last and aligned, else a new one that is.

    CK's support query looks at neither strides nor addresses, and its kernels ignore some of the strides.
    """
    channels_last = tensor.movedim(1, -1)
    if channels_last.is_contiguous() and tensor.data_ptr() % _ALIGNMENT == 0:
        return tensor
    copy = tensor.new_empty(channels_last.shape).movedim(-1, 1)
    if fill:
        permute_copy(copy, tensor)
    return copy
