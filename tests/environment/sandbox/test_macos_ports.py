"""Reading the listings of macOS's programs, from stand-ins that print their formats."""

import sys

import pytest

from lca_core.environment.sandbox.network import ports
from lca_core.environment.sandbox.network.loopback import MACHINE_LOOPBACK

NETSTAT = """Active Internet connections (including servers)
Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)
tcp4       0      0  127.0.0.1.5432         127.0.0.1.50001        ESTABLISHED
tcp4       0      0  127.0.0.1.5432         *.*                    LISTEN
tcp6       0      0  ::1.6379               *.*                    LISTEN
tcp46      0      0  *.8080                 *.*                    LISTEN
"""
NETTOP = """,interface,state,
launchd.1,,,
tcp4 *:22<->*:*,,Listen,
tcp6 ::1.631<->*.*,lo0,Listen,
tcp4 127.0.0.1:50001<->127.0.0.1:5432,lo0,Established,
"""
LSOF = """COMMAND  PID PGID USER   FD   TYPE DEVICE SIZE/OFF NODE NAME
node    4242 4240  ann   21u  IPv6 0x1234      0t0  TCP [::1]:5173 (LISTEN)
"""


def printing(text):
    return ("/bin/sh", "-c", 'printf %s "$0"', text)


@pytest.mark.parametrize(
    ("netstat", "nettop", "found"),
    [
        (printing(NETSTAT), printing(NETTOP), {5432, 6379, 8080}),
        (printing(""), printing(NETTOP), {22, 631}),
        (("/nowhere/netstat",), printing(""), set()),
    ],
)
def test_the_machines_listeners(monkeypatch, netstat, nettop, found):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(ports, "_NETSTAT", netstat)
    monkeypatch.setattr(ports, "_NETTOP", nettop)
    assert ports.listening_ports(MACHINE_LOOPBACK) == found


def test_a_jobs_listeners(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(ports, "_LSOF", printing(LSOF))
    assert ports.ports_of(4240, MACHINE_LOOPBACK) == {5173}
