"""A file is read and written in its declared encoding, and a new one gets the declared line endings."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lca_core.environment.files.declarations import editorconfig
from lca_core.environment.files.text import decode
from lca_core.protocol.errors import ToolError

ENCODINGS = ["utf-8", "latin1", "cp1251", "cp932", "shift_jis", "euc-kr", "gbk", "big5", "iso2022_jp", "utf-16le"]


@given(st.binary(max_size=40), st.sampled_from(ENCODINGS))
def test_any_bytes_come_back_as_they_were(data, encoding):
    file = decode(data, [encoding])
    assert file is None or file.encode(file.text) == data


@pytest.mark.parametrize(
    ("header", "encoding", "word"),
    [
        ("# -*- coding: shift_jis -*-", "shift_jis", "表示ソ"),
        ("#!/usr/bin/python\n# coding=euc-kr", "euc-kr", "안녕"),
        ("/* -*- mode: c; coding: cp1251-unix -*- */", "cp1251", "Привет"),
        ('<?xml version="1.0" encoding="ISO-8859-2"?>', "iso-8859-2", "Łódź"),
        ('@charset "windows-1252";', "cp1252", "café €"),
    ],
)
async def test_a_coding_line_is_followed(rig, chat, header, encoding, word):
    path = rig.root / "a.txt"
    path.write_bytes(f"{header}\n{word}\nx = 1\n".encode(encoding))
    assert word in await chat.tool("read_file", path="a.txt")
    assert word in await chat.tool("grep", pattern=word)
    await chat.tool("replace_in_file", path="a.txt", search="x = 1", replace=f"x = {word}")
    assert path.read_bytes() == f"{header}\n{word}\nx = {word}\n".encode(encoding)


@pytest.mark.parametrize("name", ["unicode_escape", "rot13", "utf-16", "cp037", "no-such-codec"])
def test_a_coding_line_that_names_no_usable_character_set_means_utf_8(name):
    assert decode(f"# coding: {name}\ncafé\n".encode()).encoding == "utf-8"


async def test_new_non_ascii_text_is_refused_where_the_encoding_is_unknown(rig, chat):
    path = rig.root / "a.py"
    comment = "# 合計を計算\n".encode("shift_jis")
    path.write_bytes(comment + b"x = 1\n")
    assert "not valid utf-8" in await chat.tool("replace_in_file", path="a.py", search="x = 1", replace="x = '合'")
    await chat.tool("replace_in_file", path="a.py", search="x = 1", replace="x = 2")
    assert path.read_bytes() == comment + b"x = 2\n"


async def test_a_rewrite_keeps_the_bytes_that_do_not_decode(rig, chat):
    path = rig.root / "a.py"
    path.write_bytes(b"# caf\xe9\nx = 1\n")
    shown = await chat.tool("read_file", path="a.py")
    await chat.tool("write_file", path="a.py", content=shown.replace("x = 1", "x = 2"))
    assert path.read_bytes() == b"# caf\xe9\nx = 2\n"


def test_a_character_that_the_codec_would_turn_into_another_is_refused():
    with pytest.raises(ToolError, match="cannot hold '¥'"):
        decode(b"x", ["shift_jis"]).encode("¥")


def test_a_character_with_two_codes_keeps_the_one_that_it_had():
    file = decode(b"\xfa\x5c = 1\n", ["cp932"])
    assert file.encode(file.text.replace("1", "2")) == b"\xfa\x5c = 2\n"


@pytest.mark.parametrize(
    ("charset", "encoding"), [("latin1", "latin1"), ("utf-8-bom", "utf-8-sig"), ("utf-16le", "utf-16")]
)
async def test_a_new_file_gets_the_charset_of_editorconfig(rig, chat, charset, encoding):
    (rig.root / ".editorconfig").write_text(f"[*.txt]\ncharset = {charset}\n")
    await chat.tool("write_file", path="[id]/a.txt", content="café\n")
    assert (rig.root / "[id]/a.txt").read_bytes() == "café\n".encode(encoding)


async def test_a_new_file_is_written_in_the_encoding_of_its_own_coding_line(rig, chat):
    await chat.tool("write_file", path="a.py", content="# coding: latin-1\n# café\n")
    assert (rig.root / "a.py").read_bytes() == b"# coding: latin-1\n# caf\xe9\n"


@pytest.mark.parametrize(
    ("end_of_line", "attributes", "expected"),
    [
        ("crlf", "", b"a\r\nb\r\n"),
        ("unset", "*.cs text eol=crlf", b"a\r\nb\r\n"),
        ("crlf", "*.cs eol=lf", b"a\nb\n"),
        ("unset", "*.cs -text eol=crlf", b"a\nb\n"),
    ],
)
def test_a_new_file_gets_the_declared_line_endings(rig, end_of_line, attributes, expected):
    rig.git("init")
    rig.write(".editorconfig", f"[*.cs]\nend_of_line = {end_of_line}\n")
    rig.write(".gitattributes", attributes)
    rig.tool("write_file", path="new/A.cs", content="a\nb\n")
    assert (rig.root / "new/A.cs").read_bytes() == expected


def test_the_nearest_editorconfig_wins_and_a_broken_one_does_no_harm(tmp_path):
    inner = tmp_path / "a" / "b"
    inner.mkdir(parents=True)
    (tmp_path / ".editorconfig").write_text("root = true\n[*]\ncharset = utf-8\nend_of_line = CRLF\n")
    os.mkfifo(tmp_path / "a" / ".editorconfig")
    (inner / ".editorconfig").write_bytes(b"# caf\xe9\nnot a line\n[*.py]\ncharset = latin1\n")
    assert editorconfig(inner / "x.py") == {"charset": "latin1", "end_of_line": "crlf"}
