"""Which destinations a pattern of sandbox.allowHosts covers."""

import pytest

from lca_core.config.hosts import Destination, check_pattern


@pytest.mark.parametrize(
    ("pattern", "authority", "expected"),
    [
        ("x.example", "x.example:443", True),
        ("x.example", "X.Example.:22", True),
        ("X.example", "x.example", True),
        ("x.example", "a.x.example", False),
        ("x.example", "x.example.evil.example", False),
        ("*.x.example", "a.b.x.example", True),
        ("*.x.example", "x.example", False),
        ("*.x.example", "ax.example", False),
        ("x.example:8443", "x.example:8443", True),
        ("x.example:8443", "x.example:443", False),
        ("*.x.example:443", "a.x.example", True),
        ("bücher.example", "xn--bcher-kva.example", True),
        ("[2001:db8::1]:443", "[2001:DB8:0::1]", True),
        ("192.0.2.1", "3221225985", True),
    ],
)
def test_a_pattern_covers_its_hosts_and_no_others(pattern, authority, expected):
    assert Destination.parse(authority, 443).matches([check_pattern(pattern)]) is expected


@pytest.mark.parametrize(
    "pattern", ["", "*", "https://x.example", "x.example/a", "x.example:0", "x.example:70000", "a.*.example", "a b"]
)
def test_what_is_no_host_is_refused(pattern):
    with pytest.raises(ValueError, match="should be a host"):
        check_pattern(pattern)


def test_a_wrong_pattern_in_the_settings_is_named(rig):
    rig.configure(sandbox={"allowHosts": ["https://x.example/"]})
    shown = rig.lca("run", "Go", status=None)
    assert "allowHosts" in shown.stderr
    assert "*.example.com" in shown.stderr
