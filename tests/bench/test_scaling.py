"""The verdicts of the scaling benchmark, with made-up times."""

import pytest

from bench.scaling import measure
from bench.scaling.cases import all_cases
from bench.scaling.measure import ScalingCase, TimeLimitCase, run_cases


@pytest.fixture
def made_up_times(monkeypatch):
    """The work returns the time that it is meant to have taken."""
    monkeypatch.setattr(measure, "cpu_seconds", lambda work: work())


@pytest.mark.parametrize(
    ("seconds_for", "status"),
    [(lambda size: size / 100, 0), (lambda size: size**2 / 100, 1), (lambda size: size**2 / 1e9, 0)],
    ids=["linear", "quadratic", "negligible"],
)
def test_only_growth_that_is_faster_than_linear_fails(made_up_times, seconds_for, status):
    assert run_cases([ScalingCase("case", seconds_for, 100)]) == status


@pytest.mark.parametrize(("seconds", "status"), [(1.9, 0), (2.1, 1)])
def test_only_work_over_its_time_limit_fails(made_up_times, seconds, status):
    assert run_cases([TimeLimitCase("case", lambda: seconds, max_seconds=2)]) == status


def test_every_case_still_runs(tmp_path, monkeypatch, lca_home):
    project = tmp_path / "project"
    project.mkdir()
    monkeypatch.chdir(project)
    for case in all_cases():
        if isinstance(case, ScalingCase):
            case.work(2)
        else:
            case.work()
