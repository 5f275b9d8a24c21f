"""Manifests tell what a project is and how it is tested, whatever state they are in."""

import json
import os
import subprocess
import sys

import pytest

from lca_core.environment.files.paths import PathGuard
from lca_core.index.manifests import Facts, read

NOTHING = Facts((), (), (), "")
PYTEST = "python3 -m pytest"
CTEST = "cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure"
SCRIPT = '{"scripts": {"test": "node check.js"}}'
CASE = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): import app\n"


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    return folder


def facts(root, files, windows=False):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if content == "#!":
            path.chmod(0o755)
    return read(PathGuard(root), windows)


NOWHERE = "example.invalid"
URL = f"https://{NOWHERE}/a"
PROJECTS = {
    "pep 621": (
        {
            "pyproject.toml": '[dependency-groups]\ndev = ["pytest", {include-group = "x"}, "django", "me[all]"]\n'
            '[project]\nname = "me"\ndependencies = ["Django>=5", "Foo_Bar[x]; os_name == \'nt\'", '
            f'"a @ {URL}"]'
        },
        ("Python", "Django, pytest", "django foo-bar a pytest", PYTEST),
    ),
    "poetry": (
        {"pyproject.toml": '[tool.poetry]\ndependencies = {python = "3", flask = "*"}\ngroup.x.dependencies.ruff = ""'},
        ("Python", "Flask", "flask ruff", ""),
    ),
    "setup.cfg": (
        {"setup.cfg": "[options]\ninstall_requires =\n a\n #\n  b\n[options.extras_require]\nx = c\n[tool:pytest]"},
        ("Python", "", "a b c", PYTEST),
    ),
    "setup.py": (
        {"setup.py": 'setup(install_requires=[\n"a[x]",  # "no"\n"b; os_name == \'nt\'"], keywords=["no"])'},
        ("Python", "", "a b", ""),
    ),
    "setup.py that computes its list": (
        {"setup.py": 'R = ["a", f"b>={V}"] + R\nsetup(install_requires=R, extras_require={"x": ["c"]}, z="\\d")'},
        ("Python", "", "a b c", ""),
    ),
    "requirements": (
        {
            "requirements-dev.txt": "-r requirements.txt\nmypy  # types\n",
            "requirements.txt": "a==1 \\\n --hash=sha256:0\n"
            f"-e git+https://u:p@{NOWHERE}/r#egg=b\ngit@{NOWHERE}:r\nc-1.whl\n./d\n",
            "requirements/base.txt": "e",
        },
        ("Python", "", "a b e mypy", ""),
    ),
    "pipfile": ({"Pipfile": '[dev-packages]\nb = "*"\n[packages]\na = "*"'}, ("Python", "", "a b", "")),
    "node": (
        {"package.json": '{"devDependencies": {"vitest": ""}, "dependencies": {"react": "", "@a/b": ""}}'},
        ("JavaScript", "React, Vitest", "react @a/b vitest", "npx --no-install vitest run"),
    ),
    "typescript": ({"package.json": SCRIPT, "tsconfig.json": "{}"}, ("TypeScript", "", "", "npm test")),
    "deno": (
        {"deno.jsonc": f'{{// why\n"imports": {{"h": "npm:hono@4", "a": "jsr:@std/fs@1", "u": "{URL}",}}, /* x */}}'},
        ("TypeScript", "Hono", "hono @std/fs", "deno test"),
    ),
    "cargo": (
        {
            "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\ndependencies = {insta = "1", log = "1"}',
            "crates/a/Cargo.toml": 'package.name = "a"\ndev-dependencies.insta = {}\ndependencies.t.package = "tokio"',
            "crates/b/Cargo.toml": 'dependencies.a.path = "../a"\n[target."cfg(unix)".dependencies]\nlibc = "1"',
        },
        ("Rust", "Tokio", "tokio libc log insta", "cargo test --workspace"),
    ),
    "go": (
        {
            "go.mod": "module m\nrequire a.io/a v1\nrequire (\n\tgithub.com/labstack/echo/v4 v4\n"
            "\tb.io/b v1 // indirect\n)\nexclude (\n\tc.io/c v1\n)\n"
        },
        ("Go", "Echo", "a.io/a github.com/labstack/echo/v4", "go test ./..."),
    ),
    "maven": (
        {
            "pom.xml": '<?xml version="1.0" encoding="UTF-16"?><project xmlns="urn:x"><dependencies><dependency>'
            "<groupId>junit</groupId><artifactId>junit</artifactId><scope>test</scope></dependency><dependency>"
            "<groupId>com.auth0</groupId><artifactId>java-jwt</artifactId></dependency></dependencies><build>"
            "<dependency><groupId>no</groupId><artifactId>no</artifactId></dependency></build></project>"
        },
        ("Java", "JUnit", "com.auth0:java-jwt junit:junit", "mvn test"),
    ),
    "gradle": (
        {
            "build.gradle.kts": 'plugins { kotlin("jvm") }\ntestImplementation("t:t:1")\n// api("no:no:1")\n'
            "implementation(libs.ktor.core)\napi group: 'g', name: 'n'",
            "gradle/libs.versions.toml": 'libraries.ktor-core.module = "io.ktor:core"',
        },
        ("Kotlin", "Ktor", "io.ktor:core g:n t:t", "gradle test"),
    ),
    "ruby": (
        {"Gemfile": "group :test do\n if x\n end\n gem 'rspec'\nend\ngem 'pry', group: :development\ngem \"rails\""},
        ("Ruby", "Rails, RSpec", "rails rspec pry", "bundle exec rspec"),
    ),
    "php": (
        {"composer.json": '{"require": {"php": "8", "slim/slim": "4"}, "require-dev": {"phpunit/phpunit": "9"}}'},
        ("PHP", "Slim, PHPUnit", "slim/slim phpunit/phpunit", "php vendor/bin/phpunit"),
    ),
    "gem": (
        {"a.gemspec": 's.add_development_dependency "rspec"\n# s.add_dependency "old"\ns.add_dependency("rack")'},
        ("Ruby", "RSpec", "rack rspec", "rspec"),
    ),
    "elixir": (
        {"mix.exs": '[{:credo, "~> 1", only: [:dev]},\n{:phoenix, "~> 1"}]\n{:ok, "text"}'},
        ("Elixir", "Phoenix", "phoenix credo", "mix test"),
    ),
    "dotnet": (
        {
            "a.sln": 'Project("{0}") = "A", "src\\A\\A.csproj", "{1}"',
            "src/A/A.csproj": '<Project><ItemGroup><PackageReference Include="xunit"/></ItemGroup></Project>',
        },
        ("C#", "xUnit", "xunit", "dotnet test"),
    ),
    "a solution for C++": (
        {"a.sln": 'Project("{0}") = "A", "A.vcxproj", "{1}"'},
        ("", "", "", "dotnet test"),
    ),
    "cmake": (
        {"CMakeLists.txt": "project(a LANGUAGES CXX)\nfind_package(Boost REQUIRED)\nenable_testing()"},
        ("C++", "Boost", "Boost", CTEST),
    ),
    "lua": (
        {"a-1.rockspec": 'test_dependencies = {"busted"}\ndependencies = {\n"lua >= 5.1", "lpeg ~> 1"\n}'},
        ("Lua", "Busted", "lpeg busted", "busted"),
    ),
    "one level down": (
        {
            "backend/requirements.txt": "pytest",
            "frontend/package.json": '{"dependencies": {"vue": ""}}',
            "docs/Gemfile": "gem 'jekyll'",
        },
        ("Python, JavaScript", "pytest, Vue", "pytest vue", f"cd backend && {PYTEST}"),
    ),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", PROJECTS)
def test_each_kind_of_project(root, name, encoding, recwarn):
    files, expected = PROJECTS[name]
    newline = "\n" if encoding == "utf-8" else "\r\n"
    result = facts(root, {file: text.replace("\n", newline).encode(encoding) for file, text in files.items()})
    assert (
        ", ".join(result.languages),
        ", ".join(result.frameworks),
        " ".join(result.dependencies),
        result.test_command,
    ) == expected
    assert not recwarn


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"pytest.ini": "", "uv.lock": "", ".venv/bin/python": "#!"}, ".venv/bin/python -m pytest"),
        ({"api/pytest.ini": "", ".venv/bin/python": "#!"}, "cd api && ../.venv/bin/python -m pytest"),
        ({"tox.ini": "[testenv]\ncommands = pytest -x"}, PYTEST),
        ({"setup.py": "", "tests/conftest.py": ""}, PYTEST),
        ({"setup.py": 'T = ["pytest"]\nsetup(tests_require=T)'}, PYTEST),
        ({"manage.py": "import django", "requirements.txt": "django  # no pytest"}, "python3 manage.py test"),
        ({"manage.py": "import django"}, "python3 manage.py test"),
        ({"manage.py": "import django", "requirements.txt": "pytest-django"}, PYTEST),
        ({"test_a.py": "from unittest import mock\ndef test_a(): ..."}, PYTEST),
        ({"tests/test_a.py": CASE, "tests/test_b.py": "import pytest"}, PYTEST),
        ({"package.json": SCRIPT, "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": SCRIPT, "bun.lockb": ""}, "bun run test"),
        ({"package.json": SCRIPT[:-1] + ', "packageManager": "yarn@4"}', "bun.lock": ""}, "yarn test"),
        ({"package.json": SCRIPT[:-1] + ', "packageManager": "other; words@4"}'}, "npm test"),
        ({"package.json": '{"scripts": {"test": "echo Error: no test specified"}}'}, ""),
        ({"package.json": '{"scripts": {"test": "react-scripts test"}}'}, "npm test -- --watchAll=false"),
        ({"package.json": SCRIPT, "requirements.txt": "mkdocs"}, "npm test"),
        ({"deno.json": '{"tasks": {"test": "x"}}'}, "deno task test"),
        ({"build.gradle": "", "gradlew": "#!"}, "./gradlew test"),
        ({"pom.xml": "", "mvnw": ""}, "sh mvnw test"),
        ({"Rakefile": "Rake::TestTask.new"}, "rake test"),
        ({"Gemfile": "", "bin/rails": "", "package.json": SCRIPT}, "bundle exec rails test"),
        ({"composer.json": '{"scripts": {"test": "phpunit"}}'}, "composer test"),
        ({"composer.json": '{"require-dev": {"pestphp/pest": "3"}}'}, "php vendor/bin/pest"),
        ({"composer.json": "{}"}, ""),
        ({"Makefile": "check:\nlint test: all\n"}, "make test"),
        ({"Makefile": ".PHONY: test\ntest := 1\n\ttest: x\ncheck::\n"}, "make check"),
        ({"Makefile": "test:", "go.mod": ""}, "go test ./..."),
        ({"Makefile": "test:", "api/go.mod": ""}, "make test"),
        ({"justfile": "test *args:\n  x"}, "just test"),
        ({"justfile": "test name:\n  x\ncheck := 'a'"}, ""),
        ({"setup.py": "", "api/go.mod": ""}, ""),
        ({"it's $x/go.mod": ""}, "cd 'it'\"'\"'s $x' && go test ./..."),
        ({"-/go.mod": ""}, "cd ./- && go test ./..."),
        ({"~/go.mod": ""}, "cd '~' && go test ./..."),
        ({"a\nb/go.mod": ""}, ""),
    ],
)
def test_the_command(root, files, command):
    assert facts(root, files).test_command == command


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"pytest.ini": ""}, "python -m pytest"),
        ({"pytest.ini": "", ".venv/Scripts/python.exe": "#!"}, '".venv/Scripts/python.exe" -m pytest'),
        ({"my app/build.gradle": "", "my app/gradlew.bat": ""}, 'cd "my app" && "./gradlew.bat" test'),
        ({"%x%/go.mod": ""}, ""),
    ],
)
def test_the_command_on_windows(root, files, command):
    assert facts(root, files, windows=True).test_command == command


@pytest.mark.parametrize("names", [["test_a.py"], ["tests/test_a.py"], ["test/test_a.py", "test/__init__.py"]])
def test_the_unittest_command_finds_the_tests(root, names):
    (root / ".venv/bin").mkdir(parents=True)
    (root / ".venv/bin/python").symlink_to(os.path.realpath(sys.executable))
    command = facts(root, {"app.py": "", **dict.fromkeys(names, ""), names[0]: CASE}).test_command
    assert command.startswith(".venv/bin/python -m unittest")
    assert (
        "Ran 1 test" in subprocess.run(command, shell=True, cwd=root, capture_output=True, text=True, check=True).stderr
    )


def test_only_package_names_are_kept(root):
    token = "ghp_" + "a1B2" * 9
    odd = ["two words", "a\n", "\x1b[0m", URL, "user:word@h", "user:word", "x" * 101, "", "\u202ea", token]
    names = [f"p{n}" for n in range(300)]
    package = json.dumps({"dependencies": dict.fromkeys([*odd, *names, "react"], "")})
    result = facts(root, {"package.json": package, "requirements.txt": token})
    assert (result.dependencies, result.frameworks) == (tuple(names[:200]), ("React",))


BROKEN = {
    "syntax": ("pyproject.toml", "[project"),
    "types": ("pyproject.toml", "tool = 1\ndependency-groups = [1]\n[project]\nname = 1\ndependencies = 'abc'"),
    "deep toml": ("pyproject.toml", "a = " + "[" * 100_000),
    "long key": ("pyproject.toml", "a." * 200_000 + "a = 1"),
    "deep json": ("package.json", "[" * 100_000),
    "json types": ("package.json", '{"dependencies": ["a"], "scripts": 1, "packageManager": {}}'),
    "deep python": ("setup.py", "x = " + "-" * 100_000 + "1"),
    "binary": ("setup.py", bytes(range(256))),
    "spaces": ("setup.cfg", "[a]\nb" + " " * 400_000 + "c"),
    "large": ("requirements-dev.txt", "big\n" * 140_000),
    "entity": (
        "a.csproj",
        '<!DOCTYPE P [<!ENTITY e "x">]><P><I><PackageReference Include="&e;"/></I></P>',
    ),
    "members": ("Cargo.toml", 'workspace.members = ["..", "/", "\\u0000", 1, "../*", "."]'),
    "comments": ("deno.json", "/* " * 100_000),
    "gradle": ("build.gradle", "api(" * 100_000),
    "braces": ("mix.exs", '{:a, "1' * 50_000),
    "parentheses": ("CMakeLists.txt", "project(\n" * 50_000),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_bad_manifest_costs_only_its_own_facts(root, name):
    file, content = BROKEN[name]
    result = facts(root, {file: content, "requirements.txt": "# caf\xe9\npytest".encode("latin-1")})
    assert (result.dependencies, result.test_command) == (("pytest",), PYTEST)


def test_only_regular_files_within_bounds_are_read(root):
    facts(root.parent, {"outside/requirements.txt": "outside", "project/private/go.mod": "require a.io/a v1"})
    (root / "requirements.txt").symlink_to("../outside/requirements.txt")
    (root / "linked").symlink_to("../outside")
    (root / "go.mod").symlink_to("private/go.mod")
    (root / "Gemfile").symlink_to("Gemfile")
    (root / "pom.xml").mkdir()
    os.mkfifo(root / "package.json")
    os.mkfifo(root / "Makefile")
    guard = PathGuard(root)
    guard.hide(("private",))
    assert read(guard) == NOTHING


def test_an_empty_or_missing_project(root):
    assert read(PathGuard(root)) == read(PathGuard(root / "gone")) == NOTHING


def test_a_folder_that_git_ignores_is_no_part_of_the_project(root):
    assert facts(root, {"clone/package.json": SCRIPT}) != NOTHING
    assert facts(root, {".gitignore": "clone/\n"}) == NOTHING
