"""@Git, @GitBlame, @PR and @Issue, in repositories that cannot be trusted."""

import json
import os
import shutil

import pytest

from lca_core.commands.references import changes
from lca_core.commands.references.git import run_git
from lca_core.protocol.errors import UsageError
from tests.commands.references.test_files import BODY


def commit(rig, message="First"):
    rig.git("init", "-q")
    rig.git("add", "-A")
    rig.git("commit", "-qm", message)


def program(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


async def test_status_diff_log_and_blame(rig, refs):
    rig.git("init", "-q")
    assert "No commits yet" in (await refs.one("@Git")).text
    path = rig.write("my é.py", "one\ntwo\n")
    for name in "gone", "moved", "touched":
        rig.write(name, f"{name}\n")
    commit(rig)
    rig.write("my é.py", "one\nstaged\n")
    rig.write("blob", b"\0")
    rig.git("mv", "moved", "there")
    rig.git("add", "-A")
    rig.write("my é.py", "one\nsaved\n")
    (rig.root / "gone").unlink()
    os.utime(rig.root / "touched", (1, 1))
    staged, _, saved = (await refs.one("@git")).text.partition("# Not staged")
    assert all(part in staged for part in ("MM my é.py", "check: First", "-two\n+staged", "rename to there", "binary"))
    assert "-staged\n+saved" in saved
    assert "+++ /dev/null" in saved
    assert "touched" not in saved
    refs.unsaved[path] = b"typed\none\ntwo\n"
    blame = (await refs.one("@GitBlame(my é.py:1-2)")).text.split("\n")
    assert blame[:2] == ["Not committed yet", "    1  typed"]
    assert blame[2].endswith("check: First")
    assert blame[3:] == ["    2  one"]


async def test_secrets_and_hidden_paths_stay_out(rig, refs):
    def write(word):
        lines = "\n".join(BODY[n:] + BODY[:n] for n in range(20)).replace("MIIEow", word, 10)
        rig.write("id.pem", f"-----BEGIN RSA PRIVATE KEY-----\n{lines}\n-----END RSA PRIVATE KEY-----\n")
        rig.write(".env", f"DB_PASSWORD={word}99\n")
        rig.write("private/plan", word)

    write("tulips")
    rig.write("private/other", "daffodils")
    commit(rig)
    write("violet")
    rig.git("mv", "private/other", "public")
    refs.scope.workspace.guard.hide(("private",))
    text = "".join(each.text for each in await refs.all("@Git @GitBlame(id.pem:9-12) @GitBlame(.env)"))
    assert "+DB_PASSWORD=[SECRET_" in text
    assert [word for word in ("tulips", "violet", "daffodils", "private", BODY[25:45]) if word in text] == []


async def test_git_runs_none_of_the_projects_programs(rig, refs, monkeypatch):
    rig.write(".gitattributes", "*.txt diff=x filter=a=b\n*.md filter=long\n")
    for name in "a.txt", "b.md":
        rig.write(name, "one\n")
    commit(rig)
    rig.git("clone", "-q", ".", "inner")
    commit(rig, "With a submodule")
    signed = rig.git("cat-file", "commit", "HEAD").replace("\n\n", "\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n\n", 1)
    rig.git("update-ref", "HEAD", rig.git("hash-object", "-wt", "commit", str(rig.write("c", signed))).strip())
    trap = program(rig.root / "bin/git", f'echo "$@" >> {rig.outside}/ran')
    program(rig.root / ".git/hooks/post-index-change", trap)
    keys = "core.fsmonitor core.pager diff.external diff.x.command diff.x.textconv filter.a=b.clean filter.long.process"
    for key in (*keys.split(), "gpg.program"):
        rig.git("config", key, trap)
    for key, value in ("log.showSignature", "true"), ("filter.long.required", "true"), ("diff.submodule", "diff"):
        rig.git("config", key, value)
    rig.git("-C", "inner", "config", "filter.inner.clean", trap)
    rig.write("inner/.gitattributes", "* filter=inner\n")
    for name in "a.txt", "b.md", "inner/a.txt":
        rig.write(name, "two\n")
    monkeypatch.setenv("PATH", f"{rig.root}/bin:bin:{os.environ['PATH']}")
    assert "-one\n+two" in (await refs.all("@Git @GitBlame(a.txt) @GitBlame(b.md)"))[0].text
    for command in ("diff", "HEAD"), ("log", "-p", "--format=%G?"), ("show",), ("status",):
        assert await run_git(rig.root, *command, variables=os.environ)
    assert not (rig.outside / "ran").exists()
    rig.git("diff", "a.txt")
    assert (rig.outside / "ran").exists()


async def test_a_partial_clone_fetches_nothing(rig, refs):
    rig.write("a", "one\n")
    commit(rig)
    blob = rig.git("rev-parse", "HEAD:a").strip()
    (rig.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    rig.write("a", "two\n")
    trap = program(rig.root / "trap", f"touch {rig.outside}/ran")
    for key, value in ("url", str(rig.outside)), ("promisor", "true"), ("uploadpack", trap):
        rig.git("config", f"remote.origin.{key}", value)
    assert "git failed" in await refs.refusal("@Git")
    assert not (rig.outside / "ran").exists()


async def test_only_the_projects_own_part_of_its_own_repository_shows(rig, refs):
    rig.write("mine", "one\n")
    (rig.outside / "theirs").write_text("one\n")
    rig.git("init", "-q", "..")
    rig.git("add", "..")
    rig.write("mine", "two\n")
    text = (await refs.one("@Git")).text
    assert "AM mine" in text
    assert "+++ b/mine" in text
    assert "theirs" not in text
    rig.git("init", "-q", str(rig.outside))
    rig.write(".git", "gitdir: ../elsewhere/.git\n")
    assert "not its own" in await refs.refusal("@Git")


async def test_pull_requests_and_issues_come_through_gh(rig, refs, monkeypatch):
    rig.git("init", "-q")
    remark = {"author": None, "body": "Me too"}
    thread = {
        "title": "Slow",
        "state": "OPEN",
        "url": "u",
        "author": {"login": "ann"},
        "body": "",
        "comments": [remark],
    }
    (rig.outside / "view").write_text(json.dumps(thread))
    lines = {"a.py": "x = 1", ".env": "DB_PASSWORD=tulips99", "private/p": "daffodils"}
    patch = (f"diff --git a/{n} b/{n}\n--- /dev/null\n+++ b/{n}\n@@ -0,0 +1 @@\n+{line}\n" for n, line in lines.items())
    (rig.outside / "diff").write_text("".join(patch))
    program(rig.home / "bin/gh", f'[ "$3" = 7 ] && exec cat {rig.outside}/$2; echo "run gh auth login" >&2; exit 4')
    monkeypatch.setenv("PATH", f"{rig.home}/bin:{os.environ['PATH']}")
    refs.scope.workspace.guard.hide(("private",))
    issue, request = await refs.all("@Issue(#7) @pr(7)")
    assert (issue.title, issue.summary) == ("Issue #7: Slow", "open, 1 comment")
    assert "Me too" in issue.text
    assert "+x = 1" in request.text
    assert "+DB_PASSWORD=[SECRET_" in request.text
    assert "daffodils" not in request.text
    assert "gh auth login" in await refs.refusal("@PR(8)")
    assert "takes a number" in await refs.refusal("@PR(--web)")
    (rig.outside / "view").write_text("title: Slow")
    assert (await refs.one("@Issue(7)")).text == "title: Slow"


async def test_modes_links_and_submodules_show_as_git_shows_them(rig, refs):
    script = rig.write("run.sh", "true\n")
    link = rig.root / "link"
    link.symlink_to("run.sh")
    commit(rig)
    script.chmod(0o755)
    link.unlink()
    link.symlink_to("other.sh")
    rig.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},library")
    text = (await refs.one("@Git")).text
    assert "old mode 100644\nnew mode 100755" in text
    assert "+other.sh" in text
    assert f"+Subproject commit {'1' * 40}" in text


async def test_git_and_gh_get_the_variables_of_the_scope(rig, refs):
    rig.write("a", "one\n")
    commit(rig)
    rig.write("a", "two\n")
    git = shutil.which("git")
    program(rig.home / "bin/git", f'echo "${{ONLY_IN_SCOPE-unset}}" >> {rig.outside}/seen; exec {git} "$@"')
    program(rig.home / "bin/gh", 'echo "gh sees $ONLY_IN_SCOPE"')
    variables = {**os.environ, "PATH": f"{rig.home}/bin:{os.environ['PATH']}", "ONLY_IN_SCOPE": "yes"}
    assert (await refs.one("@Issue(7)", variables=variables)).text == "gh sees yes"
    for reference in "@Git", "@GitBlame(a)":
        (rig.outside / "seen").unlink()
        await refs.one(reference, variables=variables)
        assert set((rig.outside / "seen").read_text().split()) == {"yes"}


async def test_a_diff_and_a_git_command_take_their_variables_from_the_caller(rig, refs):
    rig.git("init", "-q")
    without_git = {"PATH": str(rig.outside)}
    with pytest.raises(UsageError, match="git is not installed"):
        await run_git(rig.root, "status", variables=without_git)
    with pytest.raises(UsageError, match="git is not installed"):
        await changes.diff(refs.scope.workspace.guard, refs.scope.redactor, staged=True, variables=without_git)
