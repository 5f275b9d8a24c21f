"""The choice of a shell on Windows."""

import pytest

from lca_core.environment.sandbox.shell import windows_shell

ENV = {"PROGRAMFILES": r"C:\Programs", "PATH": r".;C:\Windows\System32;D:\tools", "SYSTEMROOT": r"C:\Windows"}
CHOICES = [
    r"E:\my shell\bash.exe",
    r"C:\Programs\Git\bin\bash.exe",
    r"D:\tools\bash.exe",
    r"C:\Windows\System32\cmd.exe",
]


@pytest.mark.parametrize("missing", range(4))
def test_the_first_real_bash_is_taken_else_cmd(missing):
    present = {*CHOICES[missing:], r"C:\Windows\System32\bash.exe", r".\bash.exe"}
    shell = windows_shell('"E:\\my shell\\bash.exe" -l', ENV, present.__contains__)
    assert shell.program == CHOICES[missing]
    assert shell.description == ("cmd.exe on Windows" if missing == 3 else "bash on Windows")
