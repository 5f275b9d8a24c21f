"""Team files, plans, conditions, and what agents write to steer a run."""

import json
from dataclasses import replace
from pathlib import Path

from lca_core.config import yaml_file
from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.errors import SettingsError
from lca_core.workflows.plans.plan import TaskPlan
from lca_core.workflows.plans.text import as_yaml
from lca_core.workflows.teams import directives, files, memory
from lca_core.workflows.validation import SchemaError, extract_json
from tests.fuzz.target import APART, JSON_WORDS, attempt, target, text_of, texts
from tests.fuzz.targets.settings import YAML_WORDS

TEAM = """\
name: pair
defaults: {tools: "read_file, execute_command", outputFormat: json}
execution: {maxParallel: 2, mode: safe, timeoutSeconds: 1.5}
agents:
  - id: a
    systemPrompt: Do {{task}}
    command: "{{testCommand}}"
  - id: b
    dependsOn: [a]
    condition: a.ok == true
    outputKey: verdict
    routes: {when: "'NO' in verdict", to: a, max: 2}
"""
PLAN = """\
summary: Mend it
steps:
  - {action: read, description: Look, path: a.py}
  - {action: write, description: Change, path: a.py, prompt: "Add\\nb", content: x}
  - {action: run, description: Test, command: make}
"""


@target(
    [
        f'{c}{APART}Here: {{"b": [1, {{"c": "x"}}]}}'
        for c in ("a.b[1].c == 'x'", "“1” not in a.b", "a != 3.0", "{{a.b}}")
    ],
    [*JSON_WORDS, *".=!'", APART, "a", " in ", " not ", "{{", "}}", "[0]", "none", "9" * 64],
)
def conditions(data):
    text, output = texts(data, 2)
    if condition := attempt(memory.Condition.parse, text, ["a"], refusal=ValueError):
        assert condition.holds({"a": output}) is not replace(condition, negated=not condition.negated).holds(
            {"a": output}
        )
    assert memory.fill_template(text, {"a": output}, 99) == text or "{{" in text
    assert memory.fill_template("{{a}}", {"a": text}, len(text)) == text


@target(
    ['Done [1].\n1. SPAWN: {"id": "a"}\n- `SPAWN:` ```json\n[{}]\n```\nBLOCKED: Which?', "```\nBLOCKED: no\n```"],
    [*JSON_WORDS, "SPAWN:", "BLOCKED:", "```", "*", "`", "'"],
)
def team_replies(data):
    text = text_of(data)
    kept, asked = directives.split_spawns(text)
    assert kept == text.strip() or "SPAWN" in text
    assert len(directives.find_question(text)) <= len(text)
    found = extract_json(text)
    assert isinstance(found, dict | list | None)
    # It is stored with the run.
    json.dumps([[[found, asked]]], indent=1)


@target([TEAM], [*YAML_WORDS, "fail", "a", "b", "task", "{{b}}", "commands.a", "to", "id", "routes", "  - id: c\n"])
def team_file(data):
    (folder := Path(".lca/teams")).mkdir(parents=True, exist_ok=True)
    (folder / "any.yaml").write_bytes(data)
    file = next(files._read_all(PathGuard(Path.cwd())))
    assert bool(file.team) != bool(file.problem)
    assert file.team or "any.yaml" in file.problem.message


@target([PLAN], [*YAML_WORDS, "run", "../", "suggest_write", "path", "command", "\\0", "\\ud800", "\\x85"])
def plan(data):
    def read(text):
        return TaskPlan.for_project(yaml_file.parse_mapping(text, "The plan").value or {}, PathGuard(Path.cwd()))

    if found := attempt(read, text_of(data), refusal=(SettingsError, SchemaError)):
        assert read(as_yaml(found)) == found
