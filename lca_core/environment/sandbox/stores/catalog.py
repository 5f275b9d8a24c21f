"""The package stores that LCA knows, as data."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True, slots=True)
class Store:
    name: str
    """Also that of its private folder."""
    locations: tuple[str, ...]
    """Where the user's store is. The first that has a value counts.

    Each starts with `~`, a variable, or `<key in file>` for a setting in one of the files in tool_settings.py.
    """
    variables: tuple[str, ...] = ()
    """They lead the tool to a store."""
    programs: tuple[str, ...] = ()
    manifests: tuple[str, ...] = ()
    """A command sees the user's store if it names one of the programs, or its repository has one of these files."""
    own_variables: tuple[str, ...] = ()
    """Like `variables`, but only set where the store is needed, since another tool would warn or go wrong."""
    shown: tuple[str, ...] = ("*",)
    """Patterns for the entries that hold packages. The others may be logins, logs or other projects' changes."""
    mirrored: tuple[str, ...] = ()
    """Patterns for the entries that a private folder needs, where there is no layer, for work without the network."""
    immutable: str = ""
    """A regular expression for the paths in those that the tool never writes to again. The others must be copied."""
    is_optional: bool = False
    """If the user has none, a private folder does as well as a layer, which would cost a mount."""
    package_lists: tuple[str, ...] = ()
    """Only for an environment, in which packages are installed: patterns for the folders that list them."""


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _caches(name: str) -> tuple[str, str]:
    return f"$XDG_CACHE_HOME/{name}", f"~/.cache/{name}"


_PNPM_MANIFESTS = ("pnpm-lock.yaml", "pnpm-workspace.yaml")
_PNPM_HOMES = ("$PNPM_HOME", "$XDG_DATA_HOME/pnpm", "~/.local/share/pnpm")
_CONDA_PROGRAMS = ("conda", "mamba", "micromamba")
_PIP_PROGRAMS = ("pip", "pip3", "pipx", "pipenv", "tox", "nox")
_INSTALLERS = (*_CONDA_PROGRAMS, "pip", "pip3", "uv", "poetry", "pdm")
_GRADLE_MANIFESTS = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
_GO_MODULE = r"(?!cache/)[^@]*@[^/]*|cache/download/.*\.(zip|mod|ziphash)"
_SITE_PACKAGES = "lib/python*/site-packages"
_CONDA_LISTS = ("conda-meta", _SITE_PACKAGES, "envs/*/conda-meta", f"envs/*/{_SITE_PACKAGES}")

PNPM_HOME = Store(
    "pnpm-home",
    _PNPM_HOMES,
    ("PNPM_HOME",),
    ("pnpm", "pnpx"),
    _PNPM_MANIFESTS,
    mirrored=(".tools",),
    immutable=r"\.tools/[^/]+/[^/]+",
)
PNPM = Store(
    "pnpm-store",
    (
        *("$pnpm_config_store_dir", "$PNPM_CONFIG_STORE_DIR", "$npm_config_store_dir", "$NPM_CONFIG_STORE_DIR"),
        *("<storeDir in .config/pnpm/config.yaml>", "<store-dir in .npmrc>", "<store-dir in .config/pnpm/rc>"),
    ),
    ("pnpm_config_store_dir",),
    PNPM_HOME.programs,
    _PNPM_MANIFESTS,
    own_variables=("npm_config_store_dir",),
    shown=("v[0-9]", "v[0-9][0-9]"),
)
YARN_CLASSIC = Store(
    "yarn",
    ("$YARN_CACHE_FOLDER", "<cache-folder in .yarnrc>", *_caches("yarn")),
    programs=("yarn",),
    manifests=("yarn.lock",),
    own_variables=("YARN_CACHE_FOLDER",),
    shown=("v[0-9]",),
)
YARN_BERRY = Store(
    "yarn-berry",
    ("$YARN_GLOBAL_FOLDER", "<globalFolder in .yarnrc.yml>", "$XDG_DATA_HOME/yarn/berry", "~/.yarn/berry"),
    ("YARN_GLOBAL_FOLDER",),
    ("yarn",),
    ("yarn.lock", ".yarnrc.yml"),
    shown=("cache", "index", "metadata", "store"),
    mirrored=("cache",),
    immutable=r"cache/.*",
)
CARGO = Store(
    "cargo",
    ("$CARGO_HOME", "~/.cargo"),
    ("CARGO_HOME",),
    ("cargo",),
    ("Cargo.toml",),
    shown=("registry", "git", "bin", "env", ".crates.toml", ".crates2.json"),
    mirrored=("registry", "git"),
    immutable=r"(registry/(cache|src)|git/checkouts)/[^/]+/[^/]+|.*/objects/(pack|\w\w)/[^/]+",
)
MAVEN = Store(
    "maven",
    ("<-Dmaven.repo.local in $MAVEN_OPTS>", "<localRepository in .m2/settings.xml>", "~/.m2/repository"),
    programs=("mvn", "mvnw", "mvnd", "sbt", "lein", "clojure", "m2"),
    manifests=("pom.xml", "build.sbt", "project.clj", "deps.edn", *_GRADLE_MANIFESTS),
    mirrored=("*",),
    immutable=r"(?!.*SNAPSHOT).*\.(jar|pom|aar|war|zip|gz|exe|sha1|md5)",
)
GRADLE = Store(
    "gradle",
    ("$GRADLE_USER_HOME", "~/.gradle"),
    ("GRADLE_USER_HOME",),
    ("gradle", "gradlew"),
    _GRADLE_MANIFESTS,
    shown=("caches", "wrapper", "jdks", "native"),
    mirrored=("wrapper", "jdks"),
    immutable=r"wrapper/dists/[^/]+/[^/]+/[^/]+|jdks/[^/]+",
)
CONDA = Store("conda", ("$CONDA_ROOT",), programs=_INSTALLERS, package_lists=_CONDA_LISTS)
CONDA_PACKAGES = Store(
    "conda-packages",
    ("$CONDA_PKGS_DIRS", "<pkgs_dirs in .condarc>", "$CONDA_ROOT/pkgs"),
    ("CONDA_PKGS_DIRS",),
    _CONDA_PROGRAMS,
)

# A store comes after any that it may lie in, whose layer then serves for both.
STORES = (
    Store(
        "npm",
        ("$npm_config_cache", "$NPM_CONFIG_CACHE", "<cache in .npmrc>", "~/.npm"),
        ("npm_config_cache",),
        ("npm", "npx"),
        ("package-lock.json", "npm-shrinkwrap.json"),
        shown=("_cacache", "_npx", "_prebuilds"),
    ),
    PNPM_HOME,
    PNPM,
    Store(
        "pnpm", _caches("pnpm"), ("pnpm_config_cache_dir",), PNPM_HOME.programs, own_variables=("npm_config_cache_dir",)
    ),
    YARN_CLASSIC,
    YARN_BERRY,
    Store(
        "corepack",
        ("$COREPACK_HOME", *_caches("node/corepack")),
        ("COREPACK_HOME",),
        ("corepack", "pnpm", "yarn"),
        (*_PNPM_MANIFESTS, "yarn.lock"),
        mirrored=("*",),
        immutable=r"v\d+/[^/]+/[^/]+",
        is_optional=True,
    ),
    Store(
        "bun",
        (
            *("$BUN_INSTALL_CACHE_DIR", "<dir in .bunfig.toml>", "$BUN_INSTALL/install/cache"),
            *("$XDG_CACHE_HOME/.bun/install/cache", "~/.bun/install/cache"),
        ),
        ("BUN_INSTALL_CACHE_DIR",),
        ("bun", "bunx"),
        ("bun.lock", "bun.lockb"),
    ),
    Store(
        "uv",
        ("$UV_CACHE_DIR", "<cache-dir in .config/uv/uv.toml>", *_caches("uv")),
        ("UV_CACHE_DIR",),
        ("uv", "uvx"),
        ("uv.lock", "uv.toml"),
        shown=("*-v[0-9]", "*-v[0-9][0-9]"),
    ),
    Store(
        "uv-tools",
        ("$UV_TOOL_DIR", "$XDG_DATA_HOME/uv/tools", "~/.local/share/uv/tools"),
        ("UV_TOOL_DIR",),
        ("uvx", "uv tool"),
    ),
    Store(
        "pip",
        ("$PIP_CACHE_DIR", "<cache-dir in .config/pip/pip.conf>", "<cache-dir in .pip/pip.conf>", *_caches("pip")),
        ("PIP_CACHE_DIR",),
        _PIP_PROGRAMS,
        shown=("http", "http-v[0-9]", "wheels"),
    ),
    Store(
        "poetry",
        ("$POETRY_CACHE_DIR", "<cache-dir in .config/pypoetry/config.toml>", *_caches("pypoetry")),
        ("POETRY_CACHE_DIR",),
        ("poetry",),
        ("poetry.lock",),
        shown=("artifacts", "cache", "virtualenvs"),
        mirrored=("virtualenvs",),
        immutable=r"virtualenvs/(?!envs\.toml)[^/]+",
    ),
    Store(
        "pre-commit-store",
        ("$PRE_COMMIT_HOME", *_caches("pre-commit")),
        ("PRE_COMMIT_HOME",),
        ("pre-commit", "pre_commit"),
        (".pre-commit-config.yaml",),
        shown=("db.db", "repo*"),
        mirrored=("db.db", "repo*"),
        immutable=r"repo[^/]*",
    ),
    CARGO,
    Store(
        "go",
        ("$GOPATH", "<GOPATH in .config/go/env>", "~/go"),
        ("GOPATH",),
        ("go",),
        ("go.mod",),
        shown=("pkg", "bin"),
        mirrored=("bin",),
        immutable=r"bin/.*",
    ),
    Store(
        "go-modules",
        (
            *("$GOMODCACHE", "<GOMODCACHE in .config/go/env>"),
            *("$GOPATH/pkg/mod", "<GOPATH in .config/go/env>/pkg/mod", "~/go/pkg/mod"),
        ),
        ("GOMODCACHE",),
        ("go",),
        ("go.mod",),
        mirrored=("*",),
        immutable=rf"{_GO_MODULE}|.*/objects/(pack|\w\w)/[^/]+",
    ),
    Store(
        "maven-wrapper",
        ("$MAVEN_USER_HOME", "~/.m2"),
        ("MAVEN_USER_HOME",),
        ("mvnw",),
        ("mvnw",),
        shown=("wrapper", "repository"),
        mirrored=("wrapper",),
        immutable=r"wrapper/dists/[^/]+/[^/]+",
    ),
    MAVEN,
    GRADLE,
    CONDA_PACKAGES,  # Its own layer keeps the downloads when an environment's is dropped.
    CONDA,
    Store("mamba", ("$MAMBA_ROOT_PREFIX",), programs=_INSTALLERS, package_lists=_CONDA_LISTS),
    Store("conda-user", ("~/.conda",), programs=_CONDA_PROGRAMS, shown=("env*", "pkgs"), package_lists=_CONDA_LISTS),
    Store("conda-active", ("$CONDA_PREFIX",), programs=_INSTALLERS, package_lists=_CONDA_LISTS),
    Store(
        "pyenv",
        ("$PYENV_ROOT", "~/.pyenv"),
        programs=("pip", "pip3"),
        package_lists=(f"versions/*/{_SITE_PACKAGES}", f"versions/*/envs/*/{_SITE_PACKAGES}"),
    ),
    Store(
        "virtual-environment",
        ("$VIRTUAL_ENV",),
        programs=_INSTALLERS,
        shown=("bin", "lib", "lib64", "include", "share", "pyvenv.cfg"),
        package_lists=(_SITE_PACKAGES,),
    ),
)
