"""Which folders a command's programs need: those on PATH, their toolchains, and the Python of a virtual environment."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from lca_core.environment.sandbox.variables import linked_caches
from lca_core.environment.sandbox.visible_paths import VisiblePaths, is_within

# Shims and build tools reach these without PATH. They are relative to the home folder.
_TOOLCHAINS = (
    *(".pyenv", ".rbenv", ".nodenv", ".goenv", ".jenv", ".rvm", ".asdf", ".sdkman", ".jdks", ".rustup", ".nvm"),
    *(".volta", ".bun", ".deno", ".ghcup", ".opam", ".dotnet", ".nuget/packages", ".gem/ruby", ".virtualenvs"),
    *(".conda/envs", ".conda/environments.txt", ".local/lib", ".node-gyp"),
    *(".elan", ".juliaup", ".julia/juliaup", ".julia/packages", ".julia/artifacts", ".pixi/envs", ".rye/py"),
    *(".local/state/mise/trusted-configs", "Library/Java", "Library/Python"),
)
# Relative to XDG_DATA_HOME.
_DATA_TOOLCHAINS = ("uv/python", "uv/tools", "mise", "fnm", "gem", "virtualenvs", "hatch", "pdm", "pypoetry")
_TOOLCHAIN_VARIABLES = (
    *("PYENV_ROOT", "PYTHONHOME", "PYTHONPATH", "CONDA_PREFIX", "CONDA_ENVS_PATH", "MAMBA_ROOT_PREFIX", "WORKON_HOME"),
    *("UV_PYTHON_INSTALL_DIR", "UV_TOOL_DIR", "NVM_DIR", "FNM_DIR", "VOLTA_HOME", "PNPM_HOME"),
    *("NODE_PATH", "BUN_INSTALL", "DENO_INSTALL", "PLAYWRIGHT_BROWSERS_PATH", "RUSTUP_HOME", "GOROOT"),
    *("JAVA_HOME", "JDK_HOME", "MAVEN_HOME", "M2_HOME", "GRADLE_HOME", "SDKMAN_DIR", "CLASSPATH", "ANDROID_HOME"),
    *("ANDROID_SDK_ROOT", "ANDROID_NDK_HOME", "FLUTTER_ROOT", "DOTNET_ROOT", "RBENV_ROOT", "GEM_HOME", "GEM_PATH"),
    *("PERL5LIB", "R_LIBS_USER", "ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR", "VCPKG_ROOT", "CUDA_HOME", "EMSDK"),
    *("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"),
    *("PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH", "GIT_EXEC_PATH", "GIT_TEMPLATE_DIR", "VIMRUNTIME"),
)
_CERTIFICATE_VARIABLE = re.compile(
    r"(?i).*(_CA_?(FILE|INFO|BUNDLE|PATH|CERTS?)(_FILE|_PATH)?|SSL_(CERT_(FILE|DIR)|VERIFY|ROOTS_FILE_PATH))"
    r"|(PIP|DENO)_CERT"
)
_JAVA_OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "JAVA_OPTS", "MAVEN_OPTS", "GRADLE_OPTS")
_TRUST_STORE = re.compile(r"""-Djavax\.net\.ssl\.trustStore=["']?(/[^\s"']+)""")
_PROGRAM_VARIABLES = ("SHELL", "CC", "CXX", "RUSTC_WRAPPER", "CONDA_EXE", "MAMBA_EXE", "UV_PYTHON")
# These keep credentials beside their packages. Each has a variable that moves it, or else "".
_STORES = {".cargo": "CARGO_HOME", ".m2": "", ".gradle": "GRADLE_USER_HOME"}
_CREDENTIAL_NAME = re.compile(r"credential|token|secret|^settings.*\.xml|\.properties|^config\.|\.(gpg|jks|pem|p12)$")
_LIBRARY_FOLDERS = ("lib", "lib64", "libexec")
_INSTALLED_FOLDERS = ("bin", *_LIBRARY_FOLDERS, "include", "ssl")
_APPLICATION_PARTS = ("share", "include", "plugins", "packages", "toolchains", "tools", "versions", "version")
PROJECT_ENVIRONMENTS = (".venv", "venv", "env", ".env")
_PACKAGE_MANIFESTS = ("package.json", "pyproject.toml", "deno.json", "go.mod", "Cargo.toml", "Gemfile")
_MAX_VENV_CONFIG_CHARACTERS = 8192


def add_toolchains(paths: VisiblePaths, root: Path) -> None:
    for folder in _named_paths(paths, ["PATH"]):
        _add_program_folder(paths, folder)
    for program in _named_paths(paths, _PROGRAM_VARIABLES):
        add_program(paths, program)
    for folder in _named_paths(paths, _TOOLCHAIN_VARIABLES):
        add_installed(paths, folder)
    _add_certificates(paths)
    for name in _TOOLCHAINS:
        paths.add(paths.home / name)
    for name in _DATA_TOOLCHAINS:
        paths.add(paths.base_folder("XDG_DATA_HOME", ".local/share") / name)
    for folder in linked_caches(paths.variables):
        paths.add(folder)
    environments = [root / name for name in PROJECT_ENVIRONMENTS]
    for environment in (*environments, *_named_paths(paths, ["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"])):
        _add_virtual_environment(paths, environment)


def credentials_in_stores(paths: VisiblePaths) -> Iterator[Path]:
    """Yield what must stay hidden in a store or cache even where that is readable, such as a backup of settings.xml."""
    huggingface = paths.base_folder("XDG_CACHE_HOME", ".cache") / "huggingface"
    for store in (*_stores(paths), huggingface):
        for entry in paths.entries(store):
            if entry.is_file() and _CREDENTIAL_NAME.search(entry.name):
                yield Path(os.path.realpath(entry.path))


def add_program(paths: VisiblePaths, program: Path) -> None:
    """Make a program readable, with the package or toolchain that it belongs to."""
    real_path = paths.follow(program)
    if real_path is None or is_within(real_path, paths.untrusted):
        return
    paths.add(real_path)
    if "node_modules" in real_path.parts:
        paths.add(Path(*real_path.parts[: real_path.parts.index("node_modules") + 1]))
    folder = real_path.parent
    _add_toolchain(paths, folder.parent if folder.name == "bin" else folder)


def paths_for_server(program: str, arguments: Iterable[str], folder: str, search_path: str) -> tuple[Path, ...]:
    """Return what a server needs in order to start, going by the command that the user has configured for it."""
    paths = VisiblePaths(
        Path.home(), {"PATH": search_path}, emptied=[Path(os.path.realpath(Path.home()))], untrusted=()
    )
    _add_virtual_environment(paths, Path(program).parent.parent)
    for path_folder in _named_paths(paths, ["PATH"]):
        _add_program_folder(paths, path_folder)
    named = [Path(program), Path(folder)]
    for argument in arguments:
        value = argument.partition("=")[2] if argument.startswith("-") else argument
        if value:
            named.append(Path(folder, value))
    for path in named:
        add_program(paths, path)
        if paths.exists(path) and path.is_file() and path.is_absolute():
            paths.add(_package_folder(paths, Path(os.path.realpath(path))))
    links = [link for link in paths.links if is_within(Path(os.path.realpath(link)), paths.readable)]
    return (*sorted(paths.readable), *links)


def _package_folder(paths: VisiblePaths, script: Path) -> Path:
    """Return the folder from which a script loads its modules."""
    for folder in script.parents:
        if paths.is_shared(folder):
            break
        if any(paths.exists(folder / name) for name in _PACKAGE_MANIFESTS):
            return folder
    return script.parent


def _named_paths(paths: VisiblePaths, variables: Iterable[str]) -> list[Path]:
    names = (name for variable in variables for name in paths.variables.get(variable, "").split(os.pathsep))
    return [Path(name) for name in dict.fromkeys(names) if os.path.isabs(name)]


def _add_certificates(paths: VisiblePaths) -> None:
    for path in _named_paths(paths, filter(_CERTIFICATE_VARIABLE.fullmatch, paths.variables)):
        paths.add(path)
    for variable in _JAVA_OPTION_VARIABLES:
        for name in _TRUST_STORE.findall(paths.variables.get(variable, "")):
            paths.add(Path(name))


def _stores(paths: VisiblePaths) -> list[Path]:
    return [paths.base_folder(variable, name) for name, variable in _STORES.items()]


def _add_program_folder(paths: VisiblePaths, folder: Path) -> None:
    real_folder = paths.follow(folder)
    if real_folder is None or is_within(real_folder, paths.untrusted):
        return
    paths.add(real_folder)
    if real_folder.name in ("shims", ".bin", "condabin"):
        paths.add(real_folder.parent)
    elif real_folder.name == "bin" and _add_toolchain(paths, real_folder.parent):
        return
    elif real_folder.name == "bin":
        _add_application(paths, real_folder.parent)
    # The system's own folders have thousands of links, and none into a home.
    if paths.is_private(real_folder) or real_folder == Path("/usr/local/bin"):
        for entry in paths.entries(real_folder):
            if entry.is_symlink() and paths.is_private(Path(os.path.realpath(entry.path))):
                add_program(paths, Path(entry.path))


def _add_application(paths: VisiblePaths, folder: Path) -> None:
    """Add a folder such as ~/.pulumi, without the settings and logins that its installer keeps beside the programs."""
    is_dot_folder = folder.name.startswith(".") and folder.parent == paths.follow(paths.home)
    if not is_dot_folder or paths.is_shared(folder) or folder in _stores(paths) or paths.exists(folder / ".git"):
        return
    for entry in paths.entries(folder):
        if entry.name.lower() in _APPLICATION_PARTS and not entry.is_symlink():
            paths.add(Path(entry.path))


def _add_toolchain(paths: VisiblePaths, prefix: Path) -> bool:
    """Add a folder if programs are installed in it, with their libraries. Return whether they are."""
    if paths.is_shared(prefix) or not any(paths.exists(prefix / name) for name in _LIBRARY_FOLDERS):
        return False
    add_installed(paths, prefix)
    _add_virtual_environment(paths, prefix)
    return paths.is_private(prefix)


def add_installed(paths: VisiblePaths, prefix: Path) -> None:
    """Add a toolchain's folder. Of one that also holds other things, add only the parts that programs load."""
    real_prefix = paths.follow(prefix)
    if real_prefix is None:
        return
    is_project = paths.exists(real_prefix / ".env") or (
        paths.exists(real_prefix / ".git") and any(paths.exists(real_prefix / name) for name in _PACKAGE_MANIFESTS)
    )
    if (is_project and paths.exists(real_prefix / "bin")) or paths.is_shared(real_prefix):
        for name in _INSTALLED_FOLDERS:
            paths.add(real_prefix / name)
    else:
        paths.add(real_prefix)


def _add_virtual_environment(paths: VisiblePaths, environment: Path) -> None:
    """Add an environment and its Python. A project may point at any folder, so each must prove what it is."""
    config = environment / "pyvenv.cfg"
    if not paths.exists(config, watch_content=True) or not config.is_file():
        return
    real_environment = _follow_checked(paths, environment)
    for name in (*_INSTALLED_FOLDERS, config.name):
        paths.add(real_environment / name)
    pythons = [environment / "bin/python"]
    with suppress(OSError), config.open(errors="surrogateescape") as file:
        base = re.search(r"^home *= *(/.*?)\s*$", file.read(_MAX_VENV_CONFIG_CHARACTERS), re.MULTILINE)
        if base:
            pythons.append(Path(base[1], "python3"))
    for python in pythons:
        resolved = paths.resolve(python)
        if resolved and _is_installed_python(resolved[0]):
            prefix = _follow_checked(paths, python).parent.parent
            for name in (*_INSTALLED_FOLDERS, "Python", "Resources"):  # The last two are a macOS framework's.
                paths.add(prefix / name)


def _follow_checked(paths: VisiblePaths, path: Path) -> Path:
    """Follow even a project's link, because the caller has checked where it leads."""
    real_path, links = paths.resolve(path) or (path, {})
    paths.links.update(links)
    return real_path


def _is_installed_python(program: Path) -> bool:
    if program.parent.name != "bin" or not program.name.startswith(("python", "pypy")):
        return False
    return any(program.parent.parent.glob("lib*/p*/os.py"))
