"""Task runners, which may know how to test a project but not what it is."""

import re

from lca_core.index.manifests.folder import Folder, Found

_TARGETS = ("test", "tests", "check")


def make(folder: Folder) -> Found | None:
    text = folder.text("GNUmakefile") or folder.text("makefile") or folder.text("Makefile")
    rules = re.findall(r"(?m)^([^\s:=#][^\n:=#]*+):++(?!=)", text)
    return _found("make", {target for rule in rules for target in rule.split()})


def just(folder: Folder) -> Found | None:
    text = folder.text("justfile") or folder.text("Justfile") or folder.text(".justfile")
    # Only a recipe that can do without arguments.
    recipe = r"""(?m)^@?([\w-]++)(?: ++(?:\*\$?[\w-]++|[+*$]*+[\w-]++=(?:"[^"\n]*+"|'[^'\n]*+'|\w++)))*+ *+:(?!=)"""
    return _found("just", set(re.findall(recipe, text)))


def _found(program: str, targets: set[str]) -> Found | None:
    return next((Found(test_command=f"{program} {target}") for target in _TARGETS if target in targets), None)
