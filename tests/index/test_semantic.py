"""Which chunks are handed out for embedding, and what their vectors then find."""

import pytest

from lca_core.index.protocol import digest

MODEL = "tiny"
FILES = {"sea.py": "def feed_walrus():\n    pass\n", "net.py": "def parse_header():\n    pass\n"}
TOKEN = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0eF2hJ4"


@pytest.fixture
def engine(project):
    project.fill(FILES)
    project.catch_up()
    return project.engine


def embed(engine, batch):
    vectors = {str(key): [1.0, 0.0] if "walrus" in text else [0.0, 1.0] for key, _, text in batch}
    engine.add_vectors(MODEL, vectors, True)


def paths(batch):
    return sorted(path for _, path, _ in batch)


def test_each_chunk_is_handed_out_once_and_is_then_found_by_other_words(project, engine):
    assert engine.take_batch(MODEL, 0, []) == ([], 2)
    for left in 1, 0:
        batch, remaining = engine.take_batch(MODEL, 1, [])
        assert (len(batch), remaining) == (1, left)
        embed(engine, batch)
    project.catch_up()
    assert engine.take_batch(MODEL, 9, []) == ([], 0)
    key = digest(b"tusks")
    assert not engine.has_vector(MODEL, key)
    engine.add_vectors(MODEL, {str(key): [1.0, 0.1]}, False)
    assert engine.has_vector(MODEL, key)
    assert not engine.search("tusks", 1)
    assert [hit.path for hit in engine.search("tusks", 1, MODEL, key)] == ["sea.py"]
    assert engine.take_batch("another", 0, []) == ([], 2)


def test_a_batch_that_failed_is_handed_out_again(engine):
    batch, _ = engine.take_batch(MODEL, 9, [])
    embed(engine, [])
    assert paths(engine.take_batch(MODEL, 9, [])[0]) == paths(batch) == ["net.py", "sea.py"]


def test_two_processes_never_get_the_same_text(project, engine):
    second = project.open()
    batch, _ = engine.take_batch(MODEL, 9, [])
    assert second.take_batch(MODEL, 9, []) == ([], 2)
    embed(engine, batch)
    assert second.take_batch(MODEL, 9, []) == ([], 0)


def test_nothing_withheld_secret_or_outdated_is_handed_out(project, engine):
    project.fill({"key.py": f"def sign():\n    return '{TOKEN}'\n", "private/a.py": "def hush(): ...\n"})
    project.catch_up()
    project.write("net.py", "def changed_since(): ...\n")
    (project.root / "sea.py").unlink()
    batch, _ = engine.take_batch(MODEL, 9, ["private/**"])
    assert paths(batch) == ["key.py"]
    assert "def sign" in batch[0][2]
    assert TOKEN not in batch[0][2]


def test_a_settings_file_is_handed_out_without_its_password(project, engine):
    project.fill({"app.yaml": "database: orders\npassword: quince\n"})
    project.catch_up()
    (text,) = (text for _, path, text in engine.take_batch(MODEL, 9, [])[0] if path == "app.yaml")
    assert "orders" in text and "quince" not in text


def test_the_vectors_outlast_a_repair_of_the_index(project, engine):
    embed(engine, engine.take_batch(MODEL, 9, [])[0])
    engine.repair()
    assert not engine.fresh
    assert project.paths("walrus") == ["sea.py"]
    assert engine.take_batch(MODEL, 9, []) == ([], 0)


def search_with(project, cosines, query):
    """Give each file's chunks that cosine to the query. Return the scores by path, the best first."""
    project.catch_up()
    batch, _ = project.engine.take_batch(MODEL, 99, [])
    vectors = {str(key): [cosines[path], (1 - cosines[path] ** 2) ** 0.5] for key, path, _ in batch}
    project.engine.add_vectors(MODEL, {**vectors, "1": [1.0, 0.0]}, True)
    return {hit.path: hit.score for hit in project.engine.search(query, 9, MODEL, 1)}


def test_a_doc_that_is_a_little_nearer_does_not_lower_the_source(project):
    project.fill(FILES)
    cosines = {"sea.py": 0.5, "net.py": 0.3, "docs/a.md": 0.6}
    without_doc = search_with(project, cosines, "tusks")
    project.write("docs/a.md", "On ivory.\n")
    assert search_with(project, cosines, "tusks")["sea.py"] == pytest.approx(without_doc["sea.py"], abs=0.2)


def test_a_doc_that_is_far_nearer_is_first(project):
    project.fill({**FILES, "docs/a.md": "On ivory.\n"})
    assert next(iter(search_with(project, {"sea.py": 0.2, "net.py": 0.1, "docs/a.md": 0.9}, "tusks"))) == "docs/a.md"


def test_vectors_do_not_overrule_a_name_that_is_found(project):
    project.fill({**FILES, "sea.py": "def feed_walrus():\n    parse_header()\n"})
    assert next(iter(search_with(project, {"sea.py": 0.9, "net.py": 0.1}, "parse_header"))) == "net.py"
