import pytest
import torch

from gfxgate.checking.compare import compare_bits, compare_within
from gfxgate.checking.findings import Finding
from gfxgate.results import Status

INF, NAN = torch.inf, torch.nan


def within(got, expected, bound=0.01, dtype=torch.float32):
    wide = torch.tensor(expected, dtype=torch.float64)
    return compare_within(torch.tensor(got, dtype=dtype), wide, torch.tensor(bound, dtype=torch.float64))


def test_a_wrong_result_names_the_worst_element_and_where_the_errors_lie():
    expected = torch.ones(4, 70, dtype=torch.float64)
    got = expected.float()
    got[:, 64:] = 1.5
    got[2, 66] = 9
    with pytest.raises(Finding) as caught:
        compare_within(got, expected, torch.tensor(0.01))
    mismatch = caught.value.mismatch
    assert (mismatch.wrong, mismatch.index, mismatch.got, mismatch.expected) == (24, (2, 66), "9", "1")
    assert "axis 0: all 4; axis 1: 64..69 of 70" in caught.value.message
    assert all(row.startswith("." * 50) and row.endswith("9") for row in mismatch.picture)


@pytest.mark.parametrize(
    ("got", "expected"), [(NAN, 1), (1, NAN), (INF, 1), (1, INF), (INF, -INF), (NAN, INF), (INF, NAN)]
)
def test_non_finite_values_must_match(got, expected):
    with pytest.raises(Finding, match="1 of 2 elements"):
        within([5, got], [5, expected])


def test_matching_non_finite_values_and_zeros_of_either_sign_pass():
    assert within([5, NAN, INF, -INF, -0.0], [5, NAN, INF, -INF, 0.0]).worst == 0


def test_infinity_passes_only_where_the_dtype_overflows():
    assert within([5, INF], [5, 70000], dtype=torch.float16).worst == 0
    with pytest.raises(Finding):
        within([5, INF], [5, 60000], dtype=torch.float16)


def test_the_error_is_recorded_as_a_share_of_the_bound():
    assert within([1.005, 2], [1, 2]).worst == pytest.approx(0.5, abs=0.01)


def test_a_bound_that_zeros_would_meet_gives_no_verdict():
    with pytest.raises(Finding) as caught:
        within([1, 2], [1, 2], bound=5)
    assert (caught.value.reason, caught.value.status) == ("vacuous-bound", Status.UNCHECKED)


def test_a_copy_keeps_nan_payloads_but_a_conversion_need_not():
    one, other = (torch.tensor([bits], dtype=torch.int16).view(torch.float16) for bits in (0x7E00, 0x7E01))
    assert compare_bits(one, other, any_nan=True).worst == 0
    with pytest.raises(Finding, match="0x7e00"):
        compare_bits(one, other, any_nan=False)


def test_a_copy_keeps_the_sign_of_zero():
    with pytest.raises(Finding):
        compare_bits(torch.tensor(0.0), torch.tensor(-0.0), any_nan=True)
