"""The manifests of Ruby, PHP, Elixir and Lua. Those that are programs are only scanned."""

import re

from lca_core.index.manifests.folder import Folder, Found
from lca_core.index.manifests.formats import at, parse_json, table

_RUBY_DEV = r"(?:\bgroups?\b[^\n]{0,80}?\b(?:test|development)\b)"


def ruby(folder: Folder) -> Found | None:
    gemspecs = folder.matching("", ".gemspec")
    if not gemspecs and not folder.has("Gemfile", "Rakefile", ".rspec"):
        return None
    runtime: list[str] = []
    dev: list[str] = []
    for spec in gemspecs:
        text = "\n".join(folder.lines(spec, "#"))
        for kind, name in re.findall(r"""\.add_(runtime_|development_|)dependency[ (]++["']([\w.-]++)["']""", text):
            (dev if kind == "development_" else runtime).append(name)
    depth = 0  # Of the blocks that are open within a group for development.
    for line in folder.lines("Gemfile", "#"):
        if gem := re.match(r"""gem[ (]++["']([\w.-]++)["']""", line):
            (dev if depth or re.search(_RUBY_DEV, line) else runtime).append(gem[1])
        elif line == "end":
            depth = max(depth - 1, 0)
        elif (line.endswith(" do") or line.startswith(("if ", "unless "))) and (depth or re.match(_RUBY_DEV, line)):
            depth += 1
    return Found(("Ruby",), "rubygems", runtime, dev, _ruby_command(folder, runtime + dev))


def _ruby_command(folder: Folder, gems: list[str]) -> str:
    prefix = "bundle exec " if folder.has("Gemfile") else ""
    if folder.has(".rspec", "spec/spec_helper.rb") or not {"rspec", "rspec-rails"}.isdisjoint(gems):
        return prefix + "rspec"
    if folder.has("bin/rails"):
        return prefix + "rails test"
    tasks = "\n".join(folder.lines("Rakefile", "#"))
    return prefix + "rake test" if re.search(r"""TestTask\b|\btask[ (]++[:"']?test\b""", tasks) else ""


def php(folder: Folder) -> Found | None:
    if not folder.has("composer.json"):
        return None
    composer = parse_json(folder.text("composer.json"))
    # A name without a vendor is PHP itself or an extension.
    runtime, dev = ([name for name in table(composer, kind) if "/" in name] for kind in ("require", "require-dev"))
    command = ""
    if at(composer, "scripts", "test"):
        command = "composer test"
    elif "pestphp/pest" in dev:
        command = "php vendor/bin/pest"
    elif "phpunit/phpunit" in dev or folder.has("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"):
        command = "php vendor/bin/phpunit"
    return Found(("PHP",), "packagist", runtime, dev, command)


def elixir(folder: Folder) -> Found | None:
    if not folder.has("mix.exs"):
        return None
    text = "\n".join(folder.lines("mix.exs", "#"))
    runtime: list[str] = []
    dev: list[str] = []
    for name, rest in re.findall(r"""\{\s*+:(\w++),\s*+((?:"[~<>=\d]|git:|github:|path:|only:)[^{}]*+)\}""", text):
        (dev if "only:" in rest and ":prod" not in rest else runtime).append(name)
    return Found(("Elixir",), "hex", runtime, dev, "mix test")


def lua(folder: Folder) -> Found | None:
    rockspecs = folder.matching("", ".rockspec")
    if not rockspecs and not folder.has(".busted"):
        return None
    text = "\n".join(line for name in rockspecs for line in folder.lines(name, "--"))
    runtime: list[str] = []
    dev: list[str] = []
    for kind, entries in re.findall(r"(?m)^(test_|build_|)dependencies\s*+=\s*+\{([^{}]*+)", text):
        names = re.findall(r"""["']([A-Za-z][\w.-]*+)(?:[ <>=~][^"']*+)?["']""", entries)
        (dev if kind else runtime).extend(name for name in names if name != "lua")
    return Found(("Lua",), "luarocks", runtime, dev, "busted" if folder.has(".busted") or "busted" in dev else "")
