"""@Quickfix, @Buffers and @Messages: what of the editor's lists may be sent."""

import pytest

from lca_core.protocol.editor import QuickfixEntry, QuickfixList

PASSWORD = "tr0ub4dor-and-3"
COMPOSE = f"services:\n  db:\n    environment:\n      POSTGRES_PASSWORD: {PASSWORD}\n"
KEY_LINE = "MIIEowIBAAKCAQEAu1SU1LfVLPHCozMxH2Mo4lgOEePzNm0tRgeLezV6ffAt0gun"
KEY_FILE = f'KEY = """\n-----BEGIN RSA PRIVATE KEY-----\n{KEY_LINE}\n-----END RSA PRIVATE KEY-----\n"""\n'


def answer(refs, question, value):
    async def ask():
        return value

    setattr(refs, question, ask)


def set_quickfix(rig, refs, *entries, title=":grep x", size=0):
    """Each entry is a file, a line and a text."""
    listed = tuple(QuickfixEntry(name and str(rig.root / name), line, 0, "", text) for name, line, text in entries)
    answer(refs, "quickfix", QuickfixList(title, listed, size or len(listed), is_location_list=False))


@pytest.fixture
def withheld(rig, refs):
    """The names of files that no list may show."""
    names = [".env", "private/plan.txt", ".secrets/note.txt", "../elsewhere/theirs.txt"]
    for name in names:
        rig.write(name, "MOTTO=quince\n")
    (rig.root / "harmless.txt").symlink_to(".env")
    refs.scope.workspace.guard.hide(("private",))
    return [*names, "harmless.txt"]


@pytest.mark.parametrize("reference", ["@Quickfix", "@Buffers", "@Messages"])
async def test_without_neovim(refs, reference):
    assert "only in Neovim" in await refs.refusal(reference)


async def test_entries_have_their_code_once_and_their_files_choose_the_model(rig, refs):
    rig.write("a.py", "one\n  two\n")
    rig.write("b.py", "three\n")
    set_quickfix(rig, refs, ("a.py", 2, "bad name"), ("a.py", 1, "one"), ("", 0, "b.py-1-three"), ("gone.py", 9, "why"))
    noted = set()
    attachment = await refs.one("@Quickfix", on_file=noted.add)
    assert attachment.title == "Quickfix list (:grep x)"
    assert attachment.text == "a.py:2: bad name\n    two\na.py:1: one\nb.py-1-three\ngone.py:9: why"
    assert noted == {"a.py", "b.py", "gone.py"}


async def test_entries_of_withheld_files_are_left_out_with_their_context(rig, refs, withheld):
    rig.write("a.py", "one\n")
    kept = ("a.py", 1, "one")
    entries = [kept, ("", 0, "quince before"), (".env", 1, "quince"), ("", 0, "quince after"), kept]
    for name in withheld:
        entries += [(name, 1, "MOTTO=quince"), kept, ("", 0, f"{name}-1-MOTTO=quince"), kept]
    entries.append((".env-1-URL=quince", 80, "x"))
    set_quickfix(rig, refs, *entries)
    attachment = await refs.one("@Quickfix")
    assert "quince" not in attachment.text
    assert attachment.summary == "12 entries, 14 left out"


@pytest.mark.parametrize("unsaved", [False, True])
async def test_an_entry_is_redacted_as_its_whole_file_is(rig, refs, unsaved):
    paths = [rig.write("compose.yaml", COMPOSE), rig.write("keys.py", KEY_FILE)]
    if unsaved:
        refs.unsaved = dict.fromkeys(paths, b"emptied\n")
    set_quickfix(rig, refs, ("keys.py", 3, KEY_LINE[:30]), ("compose.yaml", 1, PASSWORD[:10]))
    text = (await refs.one("@Quickfix")).text
    assert text.count("[SECRET_") >= 2
    assert KEY_LINE[:12] not in text
    assert PASSWORD[:8] not in text


async def test_a_long_list_is_cut_and_says_so(rig, refs):
    rig.write("a.py", "x" * 9000)
    set_quickfix(rig, refs, ("a.py", 1, "y" * 5000), *[("a.py", 0, "z")] * 999, title="t" * 9000, size=50_000)
    attachment = await refs.one("@Quickfix")
    assert attachment.summary == "cut to 300 of 50,000 entries"
    assert len(attachment.title + attachment.text) < 5000


async def test_buffers_fit_in_order_of_use_with_unsaved_text(rig, refs, withheld):
    rig.write("old.py", "o" * 600)
    rig.write("recent.py", "r" * 600)
    rig.write("shrunk.py", "s" * 5000)
    refs.unsaved = {rig.root / "new.py": b"never saved\n", rig.root / "shrunk.py": b"now short\n"}
    answer(
        refs, "listed_paths", [rig.root / name for name in ["new.py", *withheld, "shrunk.py", "recent.py", "old.py"]]
    )
    noted = set()
    attachment = await refs.one("@Buffers", max_characters=1200, on_file=noted.add)
    assert attachment.summary == "cut to 3 of 4 files, 5 left out"
    assert attachment.text.index("never saved") < attachment.text.index("now short") < attachment.text.index("rrr")
    assert "quince" not in attachment.text
    assert noted == {"new.py", "shrunk.py", "recent.py"}


async def test_messages_keep_errors_and_drop_what_may_quote_a_secret_file(rig, refs, withheld):
    rig.write("compose.yaml", COMPOSE)
    error = f"E5108: {rig.outside}/theirs.txt:3: attempt to index config.key"
    lines = ["oldest", "(1 of 2): MOTTO=quince", ".env:1:MOTTO=quince", 'In "private/plan.txt": quince', error]
    answer(refs, "messages", "\n".join([*lines, f"compose.yaml:4: {PASSWORD}"]))
    noted = set()
    text = (await refs.one("@Messages(5)", on_file=noted.add)).text
    assert error in text
    assert [word for word in ("oldest", "quince", PASSWORD) if word in text] == []
    assert noted == {"compose.yaml"}
