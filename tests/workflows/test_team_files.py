import pytest

from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.errors import UsageError
from lca_core.workflows.teams import files

CLEAN = "name: My Team\ndefaults:\n  tools: [grep]\nagents:\n  - id: a\n  - id: b\n    dependsOn: [a]\n    tools: []\n"


@pytest.fixture
def load(rig, lca_home):
    def named(text, file="t.yaml", name="t"):
        rig.write(f".lca/teams/{file}", text)
        return files.find_team(PathGuard(rig.root), name).require_team()

    return named


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n\r\n").encode("utf-16"),
        ("\ufeff---\n" + CLEAN.replace("\n", " \r")).encode(),
        CLEAN.replace("dependsOn: [a]", "Depends_On: a\n    condition:").replace("agents", "AGENTS"),
    ],
)
def test_files_as_people_save_them(load, text):
    members = load(text, "T.YML", "my team").members()
    assert [(m.id, m.depends_on, m.tools) for m in members] == [("a", [], ["grep"]), ("b", ["a"], [])]


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ("    depends: [a]", 'line 9: there is no key "depends"; did you mean "dependsOn"?'),
        ("  - id: c\n    dependsOn:\n      - a\n      - bb", 'line 12: there is no agent "bb"; did you mean "b"?'),
        ("  - id: c\n    dependsOn: c", "line 10: these agents depend on one another in a cycle: c → c"),
        ("  - id: a", 'line 9: the id "a" is taken'),
        ("  - id: ../c", 'line 9: "id" should be up to 64 letters'),
        ("  - role: c", 'line 9: "id" is missing'),
        ("  - c", 'line 9: "agents" should hold lines of the form'),
        ("  - id: c\n    tools: [read]", 'line 10: there is no tool "read"; did you mean "read_file"?'),
        ("    condition: __import__('os')", "line 9: the condition `__import__('os')` is not valid"),
        ("    condition: 'x' in a", "YAML needs double quotes around a condition"),
        ("    condition: z == 1", "line 9: in the condition, there is no key in memory"),
        ("    systemPrompt: Use {{aa}}", 'line 9: there is no key in memory "aa"'),
        ("  - id: c\n    systemPrompt: Use {{a}}", 'line 10: "a" may not be there yet; add a to the "dependsOn" of c'),
        ("  - id: c\n    outputKey: a", 'line 10: a writes "a" too'),
        ("    routes:\n      - to: a\n      - to: nowhere", 'line 11: there is no agent "nowhere"'),
        ("execution:\n  maxParallel: 0", 'line 10: "maxParallel" should be greater than or equal to 1'),
        ("execution:\n  autoApprove: true", 'line 10: there is no key "autoApprove"'),
        ("x: &a [1,1,1,1,1,1,1,1]\n" + "".join(f"x{n}: &a [{'*a,' * 9}]\n" for n in range(9)), "passes the limit"),
        ("#" * 300_000, "at most 256 KiB"),
    ],
    ids=lambda value: value[:30],
)
def test_faults_are_named_with_their_place(load, more, said):
    with pytest.raises(UsageError) as refusal:
        load(CLEAN + more)
    assert said in str(refusal.value) and "t.yaml" in str(refusal.value)


def test_a_project_cannot_link_a_team_to_a_file_outside(rig, lca_home):
    (rig.outside / "x.yaml").write_text(CLEAN)
    (rig.root / ".lca/teams").mkdir(parents=True)
    (rig.root / ".lca/teams/x.yaml").symlink_to(rig.outside / "x.yaml")
    _, linked = files.list_teams(PathGuard(rig.root))
    assert not linked.text and "outside the project" in linked.problem.message
