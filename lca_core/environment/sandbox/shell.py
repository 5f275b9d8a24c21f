"""Which shell runs the model's commands."""

import ntpath
import os
import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Shell:
    program: str
    description: str
    """For the model, which writes its commands to suit."""

    def argv(self, command: str) -> list[str]:
        return [self.program, "-c" if self.is_posix else "/c", command]

    @property
    def is_posix(self) -> bool:
        return ntpath.basename(self.program).lower() != "cmd.exe"


def find_shell(editor_shell: str = "", *, variables: Mapping[str, str]) -> Shell:
    """Choose bash where there is one, since that is what models write. The user's shell may be fish."""
    if sys.platform == "win32":
        return windows_shell(editor_shell, variables, os.path.isfile)
    system = {"darwin": "macOS", "linux": "Linux"}.get(sys.platform, "Unix")
    # A relative entry in PATH would let the project supply the shell.
    path = os.pathsep.join(filter(os.path.isabs, [*os.get_exec_path(variables), "/bin"]))
    bash = shutil.which("bash", path=path)
    if bash:
        return Shell(bash, f"bash on {system}")
    return Shell("/bin/sh", f"POSIX sh on {system}")


def windows_shell(editor_shell: str, env: Mapping[str, str], exists: Callable[[str], bool]) -> Shell:
    """Choose the editor's bash, Git's, or one on the PATH. Without any, choose cmd.exe."""
    named = editor_shell.split('"')[1] if editor_shell.startswith('"') else editor_shell
    candidates = [named, named + ".exe"] if ntpath.basename(named).lower() in ("bash", "bash.exe") else []
    for variable, subfolder in ("PROGRAMFILES", ""), ("PROGRAMFILES(X86)", ""), ("LOCALAPPDATA", "Programs"):
        if variable in env:
            candidates.append(ntpath.join(env[variable], subfolder, "Git", "bin", "bash.exe"))
    for folder in env.get("PATH", "").split(";"):
        # The bash.exe in these starts WSL, which sees other paths and other tools.
        if not folder.lower().rstrip("\\").endswith(("\\system32", "\\windowsapps")):
            candidates.append(ntpath.join(folder, "bash.exe"))
    for program in candidates:
        if ntpath.isabs(program) and exists(program):
            return Shell(program, "bash on Windows")
    return Shell(ntpath.join(env.get("SYSTEMROOT", "C:\\Windows"), "System32", "cmd.exe"), "cmd.exe on Windows")
