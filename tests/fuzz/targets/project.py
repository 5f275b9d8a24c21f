"""Files that a project brings with it."""

from pathlib import Path

from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.patterns import parse_ignore_file
from lca_core.guards.dotenv import env_secrets
from lca_core.index import manifests
from tests.fuzz.target import APART, JSON_WORDS, target, text_of, texts

MANIFESTS = {
    "pyproject.toml": '[project]\ndependencies = ["flask>=2"]\n[dependency-groups]\ndev = ["pytest"]\n',
    "requirements.txt": "django==4 # a\n-r requirements.txt\n-e git+https://example.org/a#egg=b\n",
    "setup.py": 'from setuptools import setup\nA = ["a"]\nsetup(install_requires=A + ["b"], extras_require={"t": A})\n',
    "setup.cfg": "[options]\ninstall_requires =\n  a\n",
    "package.json": '{"scripts": {"test": "jest"}, "dependencies": {"react": "1"}, "packageManager": "yarn@1"}',
    "deno.jsonc": '{"imports": {"a": "npm:b@1"}, /* c */ "tasks": {"test": "d"},}',
    "Cargo.toml": '[workspace]\nmembers = ["a/*"]\n[dependencies]\nserde = {package = "b"}\n',
    "go.mod": "module a\nrequire (\n  example.org/b v1 // indirect\n)\n",
    "pom.xml": "<project><dependencies><dependency><groupId>a</groupId><artifactId>b</artifactId></dependency>"
    "</dependencies></project>",
    "build.gradle": "plugins { id 'java' }\ndependencies { implementation('a:b:1') }\n",
    "a.csproj": '<Project Sdk="a"><ItemGroup><PackageReference Include="xunit"/></ItemGroup></Project>',
    "Gemfile": "gem 'rails'\ngroup :test do\n  gem \"rspec\"\nend\n",
    "composer.json": '{"require": {"a/b": "1"}, "scripts": {"test": "c"}}',
    "mix.exs": '[{:phoenix, "~> 1"}, {:a, only: :test}]',
    "a.rockspec": 'dependencies = {"lua >= 5.1", "a"}',
    "Makefile": "all test: a\n\tb\n",
    "justfile": "test a='b':\n  c\n",
    "CMakeLists.txt": "project(a CXX)\nenable_testing()\nfind_package(b)\n",
}


@target(
    [
        f"export DB_PASSWORD='{'aB3x' * 4}' # a\n#TOKEN=b\nURL=https://me:c/d@db.example/e?f\nKEY=\"g\nh\"\nA=${{B:-cd}}\n"
    ],
    [*"=\"'`#\\$/:@,-.", "${", "}", "SECRET=", "export ", "a1B2"],
)
def env_file(data):
    text = text_of(data)
    found = env_secrets(text)
    assert all(secret.value and secret.value.splitlines() == [secret.value] for secret in found)
    assert all(secret.name in text and secret.value in text for secret in found[:20])
    if "\r" not in text:
        assert env_secrets(text.replace("\n", "\r\n")) == found


@target(
    [
        "*.log\n!keep.log\n/build/\n**/a/**/[b-d]?\n\\#e\\ \n# f\n",
        "*a*b*",
        "a/**/a/**/b*",
        "**/*a*/**/a/**/b/",
        "*[!b]*?a",
    ],
    [*"*?[]!/\\^-a", "**", "*a", "**/", "[[:alpha:]]"],
)
def ignore_file(data):
    for name in ("a.log", "build/", "x/a/y/bz", "a" * 60, "a/" * 30):
        assert parse_ignore_file(data).match(name) in (True, False, None)
    # No line can spoil another.
    assert parse_ignore_file(data + b"\nlast\n").match("last")


@target([name + APART + text for name, text in MANIFESTS.items()], [*JSON_WORDS, *"<>()'=.#*/", "a", "[a]\n"])
def manifest(data):
    name, text = texts(data, 2)
    if name not in MANIFESTS:
        return
    Path(name).write_text(text)
    try:
        guard = PathGuard(Path.cwd())
        # `read` would hide a fault.
        facts = manifests._read_project(manifests.ManifestFolder(guard), windows=False)
        assert all(word.isprintable() for word in (*facts.dependencies, *facts.frameworks, facts.test_command))
    finally:
        Path(name).unlink()
