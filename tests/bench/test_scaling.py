"""The verdicts of the scaling benchmark, with made-up times."""

import pytest

from bench import scaling


@pytest.mark.parametrize(
    ("seconds_for", "status"),
    [(lambda size: size / 100, 0), (lambda size: size**2 / 100, 1), (lambda size: size**2 / 1e9, 0)],
    ids=["linear", "quadratic", "negligible"],
)
def test_only_growth_that_is_faster_than_linear_fails(monkeypatch, seconds_for, status):
    monkeypatch.setattr(scaling, "cpu_seconds", lambda work, size: work(size))
    assert scaling.run_cases([scaling.ScalingCase("case", seconds_for, 100)]) == status


@pytest.mark.parametrize("case", scaling.CASES, ids=lambda case: case.name)
def test_every_case_still_runs(case):
    case.work(2)
