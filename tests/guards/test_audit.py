"""The audit chain shows tampering, and only tampering."""

import re
import shutil
from pathlib import Path

import pytest

from lca_core.guards import audit


@pytest.fixture
def log(lca_home):
    for number in range(5):
        audit.AuditLog().record("command", command=f"number {number}")
    return lca_home / "audit/000001.jsonl"


@pytest.mark.parametrize(
    ("tamper", "first_bad"),
    [
        (lambda lines: [line.replace("number 2", "number 9") for line in lines], 3),
        (lambda lines: [line.replace("number 4", "number 9") for line in lines], 5),
        (lambda lines: lines[1:], 1),
        (lambda lines: lines[:1] + lines[2:], 2),
        (lambda lines: [lines[0], lines[2], lines[1], *lines[3:]], 2),
        (lambda lines: lines[:3], 4),
        (lambda lines: [*lines[:4], lines[4][:50]], 5),
        (lambda lines: [*lines, lines[4]], 6),
        (lambda lines: [], 1),
    ],
)
def test_the_first_bad_record_is_named_and_later_records_do_not_heal_it(log, tamper, first_bad):
    log.write_text("".join(tamper(log.read_text().splitlines(keepends=True))))
    for _ in range(2):
        assert audit.verify().problem.startswith(f"record {first_bad} ")
        audit.AuditLog().record("command")


@pytest.mark.parametrize("removed", ["audit.head", "audit/000001.jsonl"])
def test_a_removed_file_shows(log, lca_home, removed):
    (lca_home / removed).unlink()
    for _ in range(2):
        assert audit.verify().problem
        audit.AuditLog().record("command")


@pytest.mark.parametrize("missing_bytes", [0, 1, 80])
def test_a_writer_killed_at_any_point_raises_no_alarm(log, lca_home, missing_bytes):
    head = (lca_home / "audit.head").read_bytes()
    audit.AuditLog().record("command")
    (lca_home / "audit.head").write_bytes(head)
    log.write_bytes(log.read_bytes()[: -missing_bytes or None])
    assert not audit.verify().problem
    audit.AuditLog().record("command")
    assert audit.verify() == audit.AuditVerification(6 if missing_bytes else 7)


def test_the_chain_runs_on_across_files(log, monkeypatch):
    monkeypatch.setattr(audit, "_MAX_FILE_BYTES", 100)
    for _ in range(3):
        audit.AuditLog().record("command")
    assert audit.verify() == audit.AuditVerification(8)
    log.with_name("000003.jsonl").unlink()
    assert audit.verify().problem.startswith("record 7 ")


def test_format_1_verifies_and_takes_more(lca_home):
    shutil.copytree(Path(__file__).parents[1] / "samples/audit-v1", lca_home, dirs_exist_ok=True)
    audit.AuditLog().record("command")
    assert audit.verify() == audit.AuditVerification(3)


@pytest.mark.parametrize(("field", "value"), [("file", "1e999"), ("size", "-1"), ("seq", "true"), ("hash", '"a\\""')])
def test_a_head_with_a_value_that_none_can_have_counts_as_damaged(log, lca_home, field, value):
    head = lca_home / "audit.head"
    head.write_text(re.sub(rf'(?<="{field}":)[^,}}]+', lambda _: value, head.read_text()))
    assert "missing or damaged" in audit.verify().problem
    audit.AuditLog().record("command")
    assert audit.verify().problem
