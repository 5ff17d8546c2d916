"""The constants of the product's heuristic: fitted to timings of an H100, and to modelled cycles for gfx."""

from gfxkernels.tiles import Rates

# fmt: off
RATES = {
    "sm_90": Rates(
        product=1.94e-7, throttle=0.0602, tail=2.28e-5, left=3.65e-6, right=1.23e-6, narrow=1.3,
        straddle=0.8, crowd=1.86, latency=1.05, blocking=1.2, start=0.153, stage=0.355, finish=9.28e-5,
        stacking=1.49, memory=3.53e-7, second_launch=2.24, partial=3.04e-6, copy_launch=1.23,
        copied=8.5e-7, stagger=2.86e-3, inside_tile=0.753,
    ),
    "gfx90a": Rates(
        product=2.12e-3, fp32=4.15, least_tile=4096, left=0.0144, right=0.0941, narrow=0.0839,
        straddle=0.0871, crowd=0.123, solo=60, latency=727, blocking=426, start=482, finish=0.0535,
        stacking=1.43, memory=1.34e-3, second_launch=5120, partial=7.35e-3, copy_launch=1790, copied=3.52e-3,
    ),
    "gfx942": Rates(
        product=1.03e-3, fp32=8.67, least_tile=4096, left=0.0355, right=0.0516, narrow=0.108,
        straddle=0.0614, crowd=0.0557, solo=96, latency=658, blocking=480, start=485, finish=0.221,
        stacking=1.49, memory=5.37e-4, second_launch=5650, partial=2.42e-3, copy_launch=3240, copied=9.41e-4,
    ),
    "gfx1100": Rates(
        product=1.82e-3, fp32=4.34, least_tile=4096, left=0.0237, right=0.0207, narrow=0.0785,
        straddle=0.0524, crowd=0.326, solo=74, latency=587, blocking=907, start=322, finish=0.482,
        stacking=1.47, memory=5.16e-3, second_launch=1870, partial=0.0103, copy_launch=7650, copied=2.76e-3,
    ),
}
# fmt: on
