"""The manifests of Rust, Go, .NET and CMake."""

import re
from itertools import islice

from lca_core.index.manifests.folder import Folder, Found
from lca_core.index.manifests.formats import at, parse_toml, parse_xml, string, strings, table

_MAX_MEMBERS = 24
_DOTNET_LANGUAGES = {".csproj": "C#", ".fsproj": "F#", ".vbproj": "Visual Basic"}
_CMAKE_LANGUAGES = {"C": "C", "CXX": "C++", "CUDA": "CUDA", "Fortran": "Fortran", "OBJC": "Objective-C"}
_CTEST = "cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure"


def cargo(folder: Folder) -> Found | None:
    if not folder.has("Cargo.toml"):
        return None
    top = parse_toml(folder.text("Cargo.toml"))
    crates = [top, *(parse_toml(member.text("Cargo.toml")) for member in _members(folder, top))]
    own = {string(crate, "package", "name") for crate in crates}
    scopes = [scope for crate in crates for scope in (crate, *table(crate, "target").values())]

    def names(scopes: list[object], *kinds: str) -> list[str]:
        entries = (entry for scope in scopes for kind in kinds for entry in table(scope, kind).items())
        return [name for key, value in entries if (name := string(value, "package") or key) not in own]

    runtime, dev = names(scopes, "dependencies"), names(scopes, "dev-dependencies", "build-dependencies")
    # The workspace's own list does not say what each is for.
    only_dev = set(dev)
    runtime += [name for name in names([at(top, "workspace")], "dependencies") if name not in only_dev]
    command = "cargo test" if at(top, "workspace") is None else "cargo test --workspace"
    return Found(("Rust",), "crates", runtime, dev, command)


def _members(folder: Folder, manifest: object) -> list[Folder]:
    patterns = strings(manifest, "workspace", "members")[:_MAX_MEMBERS]
    groups = (folder.child(p[:-1]).parts() if p.endswith("/*") or p == "*" else [folder.child(p)] for p in patterns)
    return list(islice((member for group in groups for member in group), _MAX_MEMBERS))


def go(folder: Folder) -> Found | None:
    if not folder.has("go.mod"):
        return None
    names, in_block = [], False
    for line in folder.text("go.mod").split("\n"):
        code, _, comment = line.partition("//")
        match code.replace("(", " ( ").split(), in_block:
            case ["require", "("], _:
                in_block = True
            case [")"], _:
                in_block = False
            case (["require", name, _], False) | ([name, _], True) if comment.partition(";")[0].strip() != "indirect":
                names.append(name.strip('"'))
    return Found(("Go",), "go", names, (), "go test ./...")


def dotnet(folder: Folder) -> Found | None:
    endings = tuple(_DOTNET_LANGUAGES)
    solutions = folder.matching("", (".sln", ".slnx"))
    projects = folder.matching("", endings)
    if not solutions and not projects:
        return None
    for name in solutions:
        quoted = folder.text(name).replace("\\", "/").split('"')
        projects += [path for path in quoted if path.endswith(endings)]
    projects = list(dict.fromkeys(projects))[:_MAX_MEMBERS]
    runtime: list[str] = []
    dev: list[str] = []
    for name in projects:
        project = parse_xml(folder.text(name))
        packages = [package.get("Include", "") for package in project.iterfind("*/{*}PackageReference")]
        if project.get("Sdk") == "Microsoft.NET.Sdk.Web":
            packages.insert(0, "Microsoft.AspNetCore.App")
        (dev if "Microsoft.NET.Test.Sdk" in packages else runtime).extend(packages)
    languages = [_DOTNET_LANGUAGES[name[name.rindex(".") :]] for name in projects]
    return Found(languages, "nuget", runtime, dev, "dotnet test" if solutions or dev else "")


def cmake(folder: Folder) -> Found | None:
    if not folder.has("CMakeLists.txt"):
        return None
    text = "\n".join(folder.lines("CMakeLists.txt", "#"))
    declared = " ".join(re.findall(r"(?im)^(?:project|enable_language) *+\(([^()]*+)\)", text)).split()
    languages = [_CMAKE_LANGUAGES[word] for word in declared if word in _CMAKE_LANGUAGES] or ["C", "C++"]
    packages = re.findall(r"(?im)^(?:find_package|FetchContent_Declare) *+\(\s*+([\w+-]++)[\s)]", text)
    tested = re.search(r"(?im)^(?:enable_testing *+\(|include *+\( *+CTest\b)", text)
    return Found(languages, "cmake", packages, (), _CTEST if tested else "")
