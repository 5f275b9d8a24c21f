"""The tables of marker files that show what a project is. The files are untrusted, so no regex may backtrack far."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Marker:
    """A row of a table. With only `globs`, it matches if such a file exists."""

    label: str
    """What a match means: a language, a test command, or the ecosystem of the dependencies that it selects."""
    globs: str
    """Separated by spaces. One that ends in a slash names a folder."""
    regex: str = r"\A"
    """Selects its groups, joined by colons."""
    within: str = r"(?s:.+|\A)"
    """`regex` searches only what this regex finds."""
    keys: str = ""
    """Dotted paths in JSON or TOML, in place of a regex. `*` is any key, `[]` a list's items, `{}` a table's keys."""
    setup_argument: str = ""
    """An argument of `setup()` in a Python script, in place of a regex."""
    unless: tuple["Marker", ...] = ()
    """Dependencies that these select too are left out."""


SKIPPED_FOLDER = (
    r"\..*|docs?|examples?|samples|tests?|testdata|fixtures|vendor|third_party|external|deps|build|dist|target|venv"
)
COMMENT_LINE = r"(?m)^[ \t]*+(?:#|//|--).*"
# Comments, and the parts of a pom.xml whose dependencies are not the project's own.
IGNORED_XML = r"(?s)<!--.*?(?:-->|\Z)|<(build|profiles|dependencyManagement)>.*?(?:</\1>|\Z)"
_REQUIREMENTS = "requirements*.txt *[-_]requirements.txt requirements/*.txt"
_RUNTIME_REQUIREMENTS = "requirements.txt " + " ".join(
    f"requirements-{use}.txt requirements_{use}.txt {use}-requirements.txt requirements/{use}.txt"
    for use in ("base", "common", "main", "prod", "production", "runtime")
)
PYTHON_FILES = f"pyproject.toml setup.py setup.cfg Pipfile tox.ini pytest.ini manage.py {_REQUIREMENTS}"
PYTHON_TESTS = "test_*.py tests/test_*.py test/test_*.py"
_GRADLE = "build.gradle build.gradle.kts settings.gradle settings.gradle.kts"
_GRADLE_SCRIPTS = "build.gradle build.gradle.kts app/build.gradle app/build.gradle.kts"
_DOTNET = "*.csproj *.fsproj *.vbproj"
_DENO = "deno.json deno.jsonc"
_MAKEFILES = "GNUmakefile makefile Makefile"
_LINE = "(.+)"
_QUOTED = r""""([^"\n]*+)"|'([^'\n]*+)'|#.*"""
_INI_VALUE = r" *+=(.*+(?:\n[ \t].*+|\n$)*+)"
_GEM = r"""[ (]++["']([\w.-]++)["']"""
_HEX = r"""\{\s*+:(\w++),\s*+(?=(?:"[~<>=\d]|git:|github:|path:|only:)[^{}]*+\})"""
_POM_ENTRY = r"<dependency>\s*+<groupId>([^<]++)</groupId>\s*+<artifactId>([^<]++)</artifactId>"
_COORDINATE = r"""(?:group *+[:=] *+)?["']([\w.-]++)(?::|["'], *+name *+[:=] *+["'])([\w.-]++)"""
_GRADLE_SCOPE = r"\w{0,24}?(?i:implementation|api|compile|compileOnly|runtimeOnly|processor|kapt|ksp)"
_GRADLE_ENTRY = rf"{_GRADLE_SCOPE}[ (]++(?:platform[ (]++)?(?:(libs\.[\w.]++)|{_COORDINATE})"
_CMAKE_PROJECT = r"(?i)^[ \t]*+(?:project|enable_language) *+\(([^()]*+)\)"
_MAKE_TARGETS = r"^([^\s:=#][^\n:=#]*+):++(?!=)"
_OPTIONAL_ARGUMENTS = r"""(?: ++(?:\*\$?[\w-]++|[+*$]*+[\w-]++=(?:"[^"\n]*+"|'[^'\n]*+'|\w++)))*+ *+:(?!=)"""

LANGUAGES = (
    Marker("Python", PYTHON_FILES),
    Marker("Rust", "Cargo.toml"),
    Marker("Go", "go.mod"),
    Marker("Java", f"pom.xml {_GRADLE}"),
    Marker("C#", _DOTNET),
    Marker("C#", "*.sln *.slnx", r"\.(?:cs|fs|vb)proj"),
    Marker("Ruby", "Gemfile Rakefile .rspec *.gemspec"),
    Marker("PHP", "composer.json"),
    Marker("Elixir", "mix.exs"),
    Marker("TypeScript", _DENO),
    Marker("JavaScript", "package.json tsconfig.json"),
    Marker("Lua", "*.rockspec .busted"),
    Marker("C/C++", "CMakeLists.txt"),
)
LANGUAGE_VARIANTS = {
    "Java": [
        *(Marker(name, f"src/main/{name.lower()}/") for name in ("Java", "Kotlin", "Scala", "Groovy")),
        Marker("Kotlin", f"pom.xml {_GRADLE_SCRIPTS}", r"jetbrains\.kotlin|kotlin\(|plugins\.kotlin"),
    ],
    "C#": [Marker("C#", "*.csproj"), Marker("F#", "*.fsproj"), Marker("Visual Basic", "*.vbproj")],
    "JavaScript": [Marker("TypeScript", "tsconfig.json"), Marker("TypeScript", "package.json", '"typescript" *:')],
    "C/C++": [
        Marker(name, "CMakeLists.txt", rf"(?<!\S){word}(?!\S)", _CMAKE_PROJECT)
        for word, name in {"C": "C", "CXX": "C++", "CUDA": "CUDA", "Fortran": "Fortran", "OBJC": "Objective-C"}.items()
    ],
}
"""Those that match take the place of the language."""

MEMBERS = (
    Marker("Rust", "Cargo.toml", keys="workspace.members.[]"),
    Marker("C#", "*.sln *.slnx", r'"([^"\n]+)[\\/][^"\\/\n]++(?<=proj)"'),
)
_CARGO_DEV = (
    Marker("Rust", "Cargo.toml", keys="dev-dependencies.{} build-dependencies.{}"),
    Marker("Rust", "Cargo.toml", keys="target.*.dev-dependencies.{} target.*.build-dependencies.{}"),
)
DEPENDENCIES = (
    Marker("Python", "pyproject.toml Pipfile", keys="project.dependencies.[] tool.poetry.dependencies.{} packages.{}"),
    Marker("Python", "setup.cfg", _LINE, f"^install_requires{_INI_VALUE}"),
    Marker("Python", "setup.py", setup_argument="install_requires"),
    Marker("Python", _RUNTIME_REQUIREMENTS, _LINE),
    Marker("Rust", "Cargo.toml", keys="dependencies.{} target.*.dependencies.{}"),
    # A workspace's own list does not say what each is for.
    Marker("Rust", "Cargo.toml", keys="workspace.dependencies.{}", unless=_CARGO_DEV),
    Marker("Go", "go.mod", r"^[ \t]*+(\S++) v(?!.*// indirect)", r"^require[ \t]*+(\([^)]*+|.*+)"),
    Marker("Java", "pom.xml", _POM_ENTRY + r"(?!\s*+(?:<version>[^<]*+</version>\s*+)?<scope>test)"),
    Marker("Java", _GRADLE_SCRIPTS, r"\b(?!\w{0,24}[tT]est)" + _GRADLE_ENTRY),
    Marker("C#", _DOTNET, r'(?:<PackageReference\s++Include="|Sdk="(?=Microsoft\.NET\.Sdk\.Web"))([^"]++)'),
    Marker("Ruby", "*.gemspec Gemfile", rf"(?:\.add_(?:runtime_)?dependency|^gem){_GEM}(?!.{{0,80}}\bgroup)"),
    Marker("PHP", "composer.json", keys="require.{}"),
    Marker("Elixir", "mix.exs", _HEX + r"(?![^{}]*only:)"),
    Marker("JavaScript", _DENO, r'"(?:npm|jsr):/?(@?[^@/"]++(?:/[^@/"]++)?)'),
    Marker("JavaScript", "package.json", keys="dependencies.{} peerDependencies.{} optionalDependencies.{}"),
    Marker("Lua", "*.rockspec", _QUOTED, r"^dependencies[^}]*+"),
    Marker("C/C++", "CMakeLists.txt", r"(?i)^[ \t]*+(?:find_package|FetchContent_Declare) *+\(\s*+([\w+-]++)[\s)]"),
)
"""Those needed at run time."""
DEV_DEPENDENCIES = (
    Marker("Python", "pyproject.toml", keys="dependency-groups.*.[] project.optional-dependencies.*.[]"),
    Marker("Python", "pyproject.toml", keys="tool.uv.dev-dependencies.[] tool.pdm.dev-dependencies.*.[]"),
    Marker("Python", "pyproject.toml", keys="tool.poetry.dev-dependencies.{} tool.poetry.group.*.dependencies.{}"),
    Marker("Python", "setup.cfg", _LINE, f"^tests_require{_INI_VALUE}"),
    Marker("Python", "setup.cfg", r"^(?:\w[^=\n]*+=)?+(.+)", r"^\[options\.extras_require\]((?:\n(?!\[).*+)*+)"),
    Marker("Python", "Pipfile", keys="dev-packages.{}"),
    Marker("Python", "setup.py", setup_argument="tests_require"),
    Marker("Python", "setup.py", setup_argument="extras_require"),
    Marker("Python", _REQUIREMENTS, _LINE),
    Marker("Python", "tox.ini", _LINE, rf"^\[testenv\](?:\n(?!\[|deps\b).*+)*+\ndeps{_INI_VALUE}"),
    *_CARGO_DEV,
    Marker("Java", "pom.xml", _POM_ENTRY),
    Marker("Java", _GRADLE_SCRIPTS, r"\b" + _GRADLE_ENTRY),
    Marker("Ruby", "*.gemspec Gemfile", rf"(?:\.add_\w*+(?<=dependency)|^[ \t]*+gem){_GEM}"),
    Marker("PHP", "composer.json", keys="require-dev.{}"),
    Marker("Elixir", "mix.exs", _HEX),
    Marker("JavaScript", "package.json", keys="devDependencies.{}"),
    Marker("Lua", "*.rockspec", _QUOTED, r"^(?:test|build)_dependencies[^}]*+"),
)
"""The others. A row may select those needed at run time again."""
OWN_NAMES = (Marker("Python", "pyproject.toml", keys="project.name"), Marker("Rust", "Cargo.toml", keys="package.name"))
"""A project often lists its own extras or crates, which are no dependencies."""
GRADLE_CATALOG = Marker("", "gradle/libs.versions.toml", rf'^(?:libraries\.)?([\w-]++)[^\n"]{{0,80}}?{_COORDINATE}')
ALIASES = {"Microsoft.NET.Sdk.Web": "Microsoft.AspNetCore.App"}
PLAIN_NAME = r"(@?\w[\w.+-]*+(?:/\w[\w.+-]*+)*+)\Z"
"""Captures the name in a dependency's text, unless its ecosystem is in the next table."""
PACKAGE_NAMES = {
    "Python": r"(?:[^#]++(?<=\S)#egg=|\s*+)(?!python\Z)([A-Za-z0-9][\w.-]*+)(?<!\.whl|\.zip)(?<!\.tar\.gz)"
    r"\s*+(?:$|[\[(<>=!~;#&\\]|@\s*+[a-z+]++:)",
    "Java": r"(\w[\w.-]*+:\w[\w.-]*+)\Z",
    "PHP": r"(\w[\w.-]*+/\w[\w.-]*+)\Z",  # A name without a vendor is PHP itself or an extension.
    "Lua": r"(?!lua(?![\w.-]))([A-Za-z][\w.-]*+)",
}
FRAMEWORKS = {
    "Python": "Django, Flask, FastAPI, Starlette, Litestar, aiohttp, Tornado, Streamlit, SQLAlchemy, Pydantic, Celery, "
    "Scrapy, NumPy, pandas, scikit-learn, PyTorch=torch, TensorFlow, JAX, Qt=pyqt[56], Qt=pyside6, pygame, pytest",
    "JavaScript": "React, React Native=react-native, Next.js=next, Vue, Nuxt, Svelte, SvelteKit=@sveltejs/kit, "
    "Angular=@angular/core, Solid=solid-js, Preact, Astro, Express, Fastify, Koa, Hono, Hono=@hono/hono, "
    "NestJS=@nestjs/core, Electron, Prisma=@prisma/client, Tailwind CSS=tailwindcss, Vite, Vitest, Jest, Mocha, "
    "Playwright=@playwright/test, Cypress",
    "Rust": "Tokio, Axum, Actix Web=actix-web, Rocket, Bevy, Tauri, Leptos, Diesel, SQLx, PyO3",
    "Go": "Gin=github.com/gin-gonic/gin, Echo=github.com/labstack/echo*, Fiber=github.com/gofiber/fiber*, "
    "chi=github.com/go-chi/chi*, Cobra=github.com/spf13/cobra, gRPC=google.golang.org/grpc, GORM=gorm.io/gorm, "
    "Testify=github.com/stretchr/testify",
    "Java": "Spring Boot=org.springframework.boot:*, Spring=org.springframework:*, Quarkus=io.quarkus:*, "
    "Micronaut=io.micronaut*, Ktor=io.ktor:*, Hibernate=org.hibernate*, Android=androidx.*, JUnit=junit:junit, "
    "JUnit=org.junit.*, TestNG=org.testng:testng",
    "C#": "ASP.NET Core=microsoft.aspnetcore.*, Entity Framework Core=microsoft.entityframeworkcore*, Avalonia, "
    "xUnit=xunit*, NUnit, MSTest=mstest*",
    "Ruby": "Rails, Sinatra, Hanami, Jekyll, RSpec=rspec*, Minitest",
    "PHP": "Laravel=laravel/framework, Symfony=symfony/framework-bundle, Slim=slim/slim, CakePHP=cakephp/cakephp, "
    "PHPUnit=phpunit/phpunit, Pest=pestphp/pest",
    "Elixir": "Phoenix, LiveView=phoenix_live_view, Ecto=ecto*",
    "Lua": "Lapis, Busted",
    "C/C++": "Qt=qt[56], Boost, OpenCV, GoogleTest=gtest, GoogleTest, Catch2",
}
"""Each is `Name=glob` for its packages, or only `Name` if the package is called that."""

UNITTEST = "-m unittest discover"
PYTEST = (
    Marker("-m pytest", "pytest.ini .pytest.ini pytest.toml conftest.py tests/conftest.py test/conftest.py"),
    Marker("-m pytest", PYTHON_FILES, r"(?i)^[^#\n]*?(?<![\w-])pytest\b"),
)
PYTHON_RUNNERS = (
    Marker("manage.py test", "manage.py", "(?i)django"),
    Marker("-m pytest", PYTHON_TESTS, r"^(?:(?:import|from) pytest\b|(?:async )?def test_)"),
    Marker(UNITTEST, PYTHON_TESTS, r"^(?:from |import [\w, ]{0,200}\b)unittest\b"),
    Marker("-m pytest", PYTHON_TESTS),
)
PACKAGE_MANAGER = Marker("", "package.json", keys="packageManager")
NODE_COMMANDS = {
    "pnpm": {"run_test": "pnpm test", "separator": "", "exec": "pnpm exec"},
    "yarn": {"run_test": "yarn test", "separator": "", "exec": "yarn"},
    "bun": {"run_test": "bun run test", "separator": "", "exec": "bun run"},
    "npm": {"run_test": "npm test", "separator": " --", "exec": "npx --no-install"},
}
_SCRIPTS = r'"scripts"\s*+:\s*+\{(?:"(?:[^"\\]|\\.)*+"|[^"}])*+'
_CTEST = "cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure"
_TASKS = ("test", "tests", "check")
# The first that matches wins, after Python. A package.json beside another manifest is mostly there for the assets.
TEST_COMMANDS = (
    Marker("cargo test --workspace", "Cargo.toml", r"^\[?workspace[].]"),
    Marker("cargo test", "Cargo.toml"),
    Marker("go test ./...", "go.mod"),
    Marker("{mvn} test", "pom.xml"),
    Marker("{gradle} test", _GRADLE),
    Marker("dotnet test", "*.sln *.slnx"),
    Marker("dotnet test", _DOTNET, r"Microsoft\.NET\.Test\.Sdk"),
    Marker("{bundle}rspec", ".rspec spec/spec_helper.rb"),
    Marker("{bundle}rspec", "Gemfile *.gemspec", r"""["']rspec(-rails)?["']"""),
    Marker("{bundle}rails test", "bin/rails"),
    Marker("{bundle}rake test", "Rakefile", r"""TestTask\b|\btask[ (]++[:"']?test\b"""),
    Marker("composer test", "composer.json", keys="scripts.test scripts.test.[]"),
    Marker("php vendor/bin/pest", "composer.json", keys="require-dev.pestphp/pest"),
    Marker("php vendor/bin/phpunit", "composer.json", keys="require-dev.phpunit/phpunit"),
    Marker("php vendor/bin/phpunit", "phpunit.xml phpunit.xml.dist phpunit.dist.xml"),
    Marker("mix test", "mix.exs"),
    Marker("deno task test", _DENO, r'"test"\s*+:\s*+(?:"|\{\s*+"(?:command|description|dependencies)")'),
    Marker("deno test", _DENO),
    Marker("{run_test}{separator} --watchAll=false", "package.json", r'"test"\s*+:\s*+"react-scripts test"', _SCRIPTS),
    Marker("{run_test}", "package.json", r'"test"\s*+:\s*+"(?!.{0,80}no test specified)\s*+[^"]', _SCRIPTS),
    Marker("{exec} vitest run", "package.json", keys="dependencies.vitest devDependencies.vitest"),
    Marker("{exec} jest", "package.json", keys="dependencies.jest devDependencies.jest"),
    Marker("{exec} mocha", "package.json", keys="dependencies.mocha devDependencies.mocha"),
    Marker("bun test", "bun.lock bun.lockb"),
    Marker("busted", ".busted"),
    Marker("busted", "*.rockspec", r"""["']busted[ "'<>=~]""", r"^test_dependencies[^}]*+"),
    *(Marker(f"make {task}", _MAKEFILES, rf"(?<!\S){task}(?!\S)", _MAKE_TARGETS) for task in _TASKS),
    *(Marker(f"just {task}", "justfile Justfile .justfile", f"^@?{task}{_OPTIONAL_ARGUMENTS}") for task in _TASKS),
    Marker(_CTEST, "CMakeLists.txt", r"(?i)^[ \t]*+(?:enable_testing *+\(|include *+\( *+CTest\b)"),
)
