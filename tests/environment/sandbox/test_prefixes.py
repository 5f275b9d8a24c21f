"""Which prefixes a lasting approval of a command covers."""

import pytest

from lca_core.environment.sandbox.policy import command_prefixes


@pytest.mark.parametrize(
    ("command", "prefixes"),
    [
        ("npm test -- --watch=false", ["npm test"]),
        ("npm run build --if-present", ["npm run build"]),
        ("npm --prefix web test", ["npm --prefix web test"]),
        ("git commit -m 'Fix add'", ["git commit"]),
        ("git commit -m \"$(cat <<'EOF'\nFix add\nEOF\n)\"", ["cat", "git commit"]),
        ("git add -A && git commit -m x && git add .", ["git add", "git commit"]),
        ("git -C lib status --short", ["git -C lib status"]),
        ("git checkout -b topic", ["git checkout -b"]),
        ("git stash pop", ["git stash pop"]),
        ("pytest -q tests/test_a.py::test_b", ["pytest"]),
        ("pytest tests/*.py 2>&1 | tail -20", ["pytest", "tail"]),
        (".venv/bin/pytest -x", [".venv/bin/pytest"]),
        ("cargo build --release", ["cargo build"]),
        ("cargo run -- 3", ["cargo run"]),
        ("go run ./cmd/app -v", ["go run ./cmd/app"]),
        ("mkdir tool", ["mkdir"]),
        ("make", ["make"]),
        ("make -j4 test", ["make -j4 test"]),
        ("cmake --build build", ["cmake --build build"]),
        ("python3 -m pytest -q", ["python3 -m pytest"]),
        ("uv run python -m mypy src", ["uv run python -m mypy"]),
        ("npx prettier --write .", ["npx prettier"]),
        ("python tools/gen.py --all", ["python tools/gen.py"]),
        ("python manage.py test shop", ["python manage.py test"]),
        ("./scripts/test tests/a.py", ["./scripts/test"]),
        ("cd 'my app' && npm test", ["cd 'my app'", "npm test"]),
        ("CI=1 npm test", ["CI=1 npm test"]),
        ("timeout 60 bash -c 'ruff check . && pytest'", ["ruff check", "pytest"]),
    ],
)
def test_the_prefix_says_what_the_command_does(command, prefixes):
    assert list(command_prefixes(command)) == prefixes


@pytest.mark.parametrize(
    "command",
    [
        "",
        "python",
        "docker --version",
        "python -c 'print(1)'",
        "python - <<EOF\nprint(1)\nEOF",
        "python /tmp/x.py",
        "python ../x.py",
        "python manage.py shell -c 1",
        "node -e 1",
        "bash",
        "bash -c 'touch a; rm b'",
        "echo pytest | sh",
        "sudo make",
        "env",
        "xargs",
        "ls | xargs touch",
        "awk 1 a",
        "sed -i s/a/b/ a",
        "find . -delete",
        "find . -exec touch {} +",
        "rm a",
        "mv a b",
        "chmod +x a",
        "make clean",
        "npm",
        "npm run",
        "npm exec",
        "npm --loglevel silent x cowsay",
        "deno eval 1",
        "tox exec -- ls",
        "cmake -E rm a",
        "uv run",
        "uv run python -c 1",
        "npx some-package",
        "node_modules/.bin/tsx -e 1",
        "unknown-program build",
        "git",
        "git -c core.editor=x commit",
        "git reset --hard",
        "git checkout a.py",
        "git switch --force main",
        "git stash drop",
        "git branch -D topic",
        "git rebase --exec ls main",
        "git log --output=a",
        "pytest > out.txt",
        "pytest >> out.txt",
        "pytest && rm a",
        "pytest $(rm a)",
        "$RUNNER test",
        "npm $TASK",
        "cd $DIR && pytest",
        "A=$B pytest",
        "PATH=bin; pytest",
        "CI=1 timeout 5 pytest",
        "pytest 'unclosed",
        "(" * 100,
    ],
)
def test_what_could_do_anything_or_destroys_has_no_prefix(command):
    assert command_prefixes(command) == ()


def test_a_command_that_a_deny_rule_may_match_has_no_prefix():
    assert command_prefixes("git commit $FLAG") == ("git commit",)
    assert command_prefixes("git commit $FLAG", ["git commit --amend"]) == ()


def test_a_command_for_cmd_has_no_prefix_since_its_parse_is_never_certain():
    assert command_prefixes("npm test", posix=False) == ()
