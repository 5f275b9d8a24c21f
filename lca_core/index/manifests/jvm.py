"""Maven's and Gradle's manifests. A dependency is named `group:artifact`."""

import re

from lca_core.index.manifests.folder import Folder, Found
from lca_core.index.manifests.formats import parse_toml, parse_xml, string, table

_GRADLE_SCRIPTS = ("build.gradle", "build.gradle.kts", "app/build.gradle", "app/build.gradle.kts")
_CONFIGURATION = r"(?:[iI]mplementation|[aA]pi|[cC]ompile|[cC]ompileOnly|[rR]untimeOnly|[pP]rocessor|kapt|ksp)"
_GRADLE_DEPENDENCY = (
    rf"\b(?P<scope>\w{{0,24}}?{_CONFIGURATION})[ (]++(?:platform[ (]++)?"
    r"""(?:["'](?P<name>[\w.-]++:[\w.-]++)[:"']|libs\.(?P<alias>[\w.]++)"""
    r"""|group *+[:=] *+["'](?P<group>[\w.-]++)["'], *+name *+[:=] *+["'](?P<artifact>[\w.-]++))"""
)


def maven(folder: Folder) -> Found | None:
    if not folder.has("pom.xml"):
        return None
    text = folder.text("pom.xml")
    runtime: list[str] = []
    dev: list[str] = []
    for entry in parse_xml(text).iterfind("{*}dependencies/{*}dependency"):
        group, artifact, scope = (entry.findtext("{*}" + tag, "").strip() for tag in ("groupId", "artifactId", "scope"))
        (dev if scope == "test" else runtime).append(f"{group}:{artifact}")
    return Found(_languages(folder, text), "maven", runtime, dev, _command(folder, "mvn", "mvnw", ".cmd"))


def gradle(folder: Folder) -> Found | None:
    if not folder.has("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"):
        return None
    text = "\n".join(line for name in _GRADLE_SCRIPTS for line in folder.lines(name, "//"))
    catalog = _catalog(folder)
    runtime: list[str] = []
    dev: list[str] = []
    for match in re.finditer(_GRADLE_DEPENDENCY, text):
        name = f"{match['group']}:{match['artifact']}" if match["group"] else match["name"]
        (dev if "test" in match["scope"].lower() else runtime).append(name or catalog.get(match["alias"], ""))
    return Found(_languages(folder, text), "maven", runtime, dev, _command(folder, "gradle", "gradlew", ".bat"))


def _catalog(folder: Folder) -> dict[str, str]:
    """The names in the version catalog, by what a script calls them."""
    catalog = {}
    for alias, entry in table(parse_toml(folder.text("gradle/libs.versions.toml")), "libraries").items():
        name = string(entry) or string(entry, "module") or f"{string(entry, 'group')}:{string(entry, 'name')}"
        catalog[re.sub("[-_]", ".", alias)] = ":".join(name.split(":")[:2])
    return catalog


def _languages(folder: Folder, script: str) -> list[str]:
    found = [name for name in ("Java", "Kotlin", "Scala", "Groovy") if folder.has_folder(f"src/main/{name.lower()}")]
    return found or ["Kotlin" if re.search(r"jetbrains\.kotlin|kotlin\(|plugins\.kotlin", script) else "Java"]


def _command(folder: Folder, tool: str, wrapper: str, windows_ending: str) -> str:
    if folder.windows:
        return f'"./{wrapper}{windows_ending}" test' if folder.has(wrapper + windows_ending) else f"{tool} test"
    if not folder.has(wrapper):
        return f"{tool} test"
    # A wrapper that was committed on Windows, or came in a zip file, cannot be executed.
    return f"./{wrapper} test" if folder.has_program(".", wrapper) else f"sh {wrapper} test"
