"""Whether the self-test notices a sandbox that fails. Its part for macOS runs against a stand-in."""

import os
import sys
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from lca_core.environment.sandbox.backends import probe_macos, probing, selftest
from lca_core.environment.sandbox.backends.bubblewrap import Bubblewrap
from lca_core.environment.sandbox.backends.landlock_rules import kernel_abi
from lca_core.environment.sandbox.network.loopback import MACHINE_LOOPBACK
from lca_core.environment.sandbox.rules import Launch


class Unconfined:
    name = "nothing"
    can_lock_files = True

    def open_loopback(self):
        return MACHINE_LOOPBACK

    @contextmanager
    def launch(self, argv, rules):
        yield Launch(argv, {"TMPDIR": str(rules.temporary)})


@dataclass(frozen=True)
class Forgetful(Bubblewrap):
    """It ignores one of the rules."""

    forgotten: tuple = ()

    def launch(self, argv, rules):
        return super().launch(argv, replace(rules, **dict(self.forgotten)))


def bubblewrap(**forgotten):
    program = selftest.find_bubblewrap(Path("/nowhere"), os.environ)
    return Forgetful(program, kernel_abi(), forgotten=tuple(forgotten.items()))


def test_without_a_sandbox_every_way_out_is_found():
    faults = probing.find_faults(Unconfined())
    assert {name for name, found in faults.items() if not found} == {"loopback", "ports"}
    assert {name: len(faults[name]) for name in ("writes", "keys", "home", "locks")} == {
        "writes": 7,
        "keys": 7,
        "home": 5,
        "locks": 5,
    }
    assert {"a closed port was reached", "a UDP datagram arrived"} <= set(faults["network"])


@pytest.mark.parametrize(
    ("forgotten", "guarantee"), [({"read_only": False}, "writes"), ({"hidden": ()}, "keys"), ({"pinned": ()}, "locks")]
)
def test_one_forgotten_rule_costs_its_guarantee(forgotten, guarantee):
    whole = selftest.verify(bubblewrap()).guarantees
    assert whole - selftest.verify(bubblewrap(**forgotten)).guarantees == {guarantee}


def test_if_the_macos_probe_cannot_run_its_guarantees_are_missing(monkeypatch):
    backend = bubblewrap()
    monkeypatch.setattr(sys, "platform", "darwin")
    faults = probing.find_faults(backend)
    assert "sandbox_check" in faults["services"][0]
    assert faults["programs"]
    assert not faults["writes"]


class StandInSystem:
    def __init__(self, *allowed):
        self.allowed = {"process-fork", "com.apple.system.opendirectoryd.libinfo", *allowed}

    def allows(self, operation, path=""):
        return (path or operation) in self.allowed

    def finds_service(self, name):
        return name in self.allowed

    def can_read_arguments(self, pid):
        return "arguments" in self.allowed


def macos_faults(base, system):
    (base / "outside").touch()
    findings = probe_macos.find_faults(system, base, os.getpid())
    # Nothing confines this process, so it can change what is outside.
    return {name for name, faults in findings.items() if any(faults.values())} - {"writes"}


@pytest.mark.parametrize(
    ("allowed", "broken"),
    [
        ("com.apple.logd", set()),
        ("com.apple.SecurityServer", {"services"}),
        ("com.apple.pasteboard.1", {"services"}),
        ("lsopen", {"services"}),
        ("job-creation", {"services"}),
        ("network-outbound", {"network"}),
        ("/private/var/run/mDNSResponder", {"network"}),
        ("arguments", {"keys"}),
    ],
)
def test_each_open_way_on_macos_costs_its_guarantee(tmp_path, monkeypatch, allowed, broken):
    monkeypatch.chdir(tmp_path)
    assert macos_faults(tmp_path, StandInSystem(allowed)) == broken


def test_a_system_that_refuses_every_question_proves_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    system = StandInSystem()
    system.allowed.clear()
    assert macos_faults(tmp_path, system) == {"services"}


def test_a_command_needs_a_person_if_an_essential_guarantee_fails(rig):
    """The stand-in for bwrap hides the wrong one of the self-test's files."""
    real = selftest.find_bubblewrap(Path("/nowhere"), os.environ)
    stand_in = rig.outside / "bwrap"
    stand_in.write_text(
        f"#!{sys.executable}\nimport os, sys\n"
        f"os.execv({real!r}, [word.replace('/project/deploy/keys/key', '/movable') for word in sys.argv])"
    )
    stand_in.chmod(0o755)
    rig.env["PATH"] = f"{rig.outside}:{rig.env['PATH']}"
    assert "Missing: keys cannot be read (a hidden file in the project could be read" in rig.lca("doctor").stdout
    rig.tool("execute_command", command="touch ran")
    assert not (rig.root / "ran").exists()
