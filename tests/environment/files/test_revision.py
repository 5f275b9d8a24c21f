"""Reviewed lines go back into the file's own style."""

import pytest

from lca_core.environment.files.revision import with_line_endings


@pytest.mark.parametrize(
    ("old", "proposed", "reviewed", "written"),
    [
        ("a\r\nb\nc\n", "A\r\nb\nC\n", "A\nb\nc\n", "A\r\nb\nc\n"),
        ("a\rb\r", "a\rB\r", "a\nmine\nB\n", "a\rmine\rB\r"),
        ("a\nb", "a\nB", "a\nb\nmore\n", "a\nb\nmore"),
        ("\udcff a\n\udcfe b\n", "\udcff a\n\udcfe B\n", "\ufffd a\n\ufffd B\nc\n", "\udcff a\n\udcfe B\nc\n"),
        ("", "a\r\n", "a\nb\n", "a\r\nb\r\n"),
        ("a\nb\n", "", "b\n", "b\n"),
        ("a\n", "b\n", "", ""),
    ],
)
def test_endings_and_undecodable_bytes_are_kept(old, proposed, reviewed, written):
    assert with_line_endings(old, proposed, reviewed) == written
