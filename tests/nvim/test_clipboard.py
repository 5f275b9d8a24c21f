""":Lca paste, with a stand-in for xclip."""

import base64
import os

from tests.support.chat import ask, shown

PNG = b"\x89PNG\r\n\x1a\n\0pixels"


def test_a_message_sent_right_after_a_paste_has_the_image_and_no_file_is_left(rig, nvim, tmp_path):
    (tmp_path / "shot").write_bytes(PNG)
    program = tmp_path / "bin" / "xclip"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\nexec cat {tmp_path}/shot\n")
    program.chmod(0o755)
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    variables = {"PATH": f"{program.parent}{os.pathsep}{rig.env['PATH']}", "DISPLAY": "none", "TMPDIR": str(temporary)}
    nvim.lua("for name, value in pairs(...) do vim.env[name] = value end", variables)
    nvim.command("Lca paste")
    ask(rig, nvim)
    assert f"data:image/png;base64,{base64.b64encode(PNG).decode()}" in rig.model.requests[0].text
    assert not list(temporary.rglob("*.png"))
    for _ in range(9):
        nvim.command("Lca paste")
    shown(nvim, "at most 8 images")
