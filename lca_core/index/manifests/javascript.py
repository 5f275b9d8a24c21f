"""The manifests of Node, Bun and Deno."""

import re

from lca_core.index.manifests.folder import Folder, Found
from lca_core.index.manifests.formats import at, parse_json, parse_jsonc, string, table

# `bun test` would start Bun's own runner, not the script.
_SCRIPT_COMMANDS = {"pnpm": "pnpm test", "yarn": "yarn test", "bun": "bun run test", "npm": "npm test"}
_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_RUNNERS = {"vitest": "vitest run", "jest": "jest", "mocha": "mocha"}


def node(folder: Folder) -> Found | None:
    if not folder.has("package.json", "tsconfig.json"):
        return None
    package = parse_json(folder.text("package.json"))
    runtime = [name for kind in ("dependencies", "peerDependencies") for name in table(package, kind)]
    runtime += table(package, "optionalDependencies")
    dev = list(table(package, "devDependencies"))
    language = "TypeScript" if folder.has("tsconfig.json") or "typescript" in runtime + dev else "JavaScript"
    return Found((language,), "npm", runtime, dev, _node_command(folder, package, runtime + dev))


def _node_command(folder: Folder, package: object, dependencies: list[str]) -> str:
    manager = string(package, "packageManager").partition("@")[0]
    if manager not in _SCRIPT_COMMANDS:
        manager = next((name for file, name in _LOCK_FILES.items() if folder.has(file)), "npm")
    script = string(package, "scripts", "test").strip()
    if script and "no test specified" not in script:
        if script == "react-scripts test":  # It would wait for changes for ever.
            return _SCRIPT_COMMANDS[manager] + " --" * (manager == "npm") + " --watchAll=false"
        return _SCRIPT_COMMANDS[manager]
    if runner := next((words for name, words in _RUNNERS.items() if name in dependencies), ""):
        return {"npm": "npx --no-install", "pnpm": "pnpm exec", "yarn": "yarn", "bun": "bun run"}[
            manager
        ] + f" {runner}"
    return "bun test" if manager == "bun" else ""


def deno(folder: Folder) -> Found | None:
    if not folder.has("deno.json", "deno.jsonc"):
        return None
    config = parse_jsonc(folder.text("deno.json") or folder.text("deno.jsonc"))
    matches = (
        re.match(r"(?:npm|jsr):/?(@?[^@/]++(?:/[^@/]++)?)", string(to)) for to in table(config, "imports").values()
    )
    command = "deno task test" if at(config, "tasks", "test") else "deno test"
    return Found(("TypeScript",), "npm", [match[1] for match in matches if match], (), command)
