import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lca_core.index.engine.query import parse
from lca_core.index.roles import role_of
from lca_core.index.tokenizer import Tokenizer

FILES = {
    "shop/cart.py": "class Cart:\n    def total(self):\n        return 1\n\n\ndef shipping_cost(kg):\n    return kg\n",
    "shop/order.py": "class Order:\n    def total(self):\n        return 2\n\n\ndef place():\n"
    + "    shipping_cost(1) + shipping_cost(2)\n" * 8,
    "shop/db/__init__.py": "RETRY_LIMIT = 3\n\n\ndef connect():\n    pass\n\n\ndef close():\n    pass\n",
    "shop/api/views.py": "def run():\n    print(RETRY_LIMIT, RETRY_LIMIT)\n",
    "shop/admin/views.py": "def run():\n    pass\n",
    "web/basket.ts": "export function applyDiscountCode() {\n  return 404\n}\n",
    "tests/test_cart.py": "def test_shipping_cost():\n" + "    assert shipping_cost(1)  # shipping cost\n" * 5,
    "docs/shipping.md": "# Shipping cost\n" + "The shipping cost is the cost of shipping. Zebras pay none.\n" * 9,
    "lib/登录.py": "# 用户登录失败\n",
}
TRACEBACK = """It crashes
Traceback (most recent call last):
  File "/srv/app/shop/order.py", line 7, in place
  File "C:\\app\\shop\\db\\__init__.py", line 9, in inner
  File "/usr/lib/python3/json/views.py", line 1, in loads
ValueError: no
"""


@pytest.mark.parametrize(
    ("query", "path", "line"),
    [
        ("shipping_cost", "shop/cart.py", 6),
        ("how are shipping costs worked out?", "shop/cart.py", 6),
        ("shippingCost", "shop/cart.py", 6),
        ("RETRY_LIMIT", "shop/db/__init__.py", 1),
        ("Order.total", "shop/order.py", 2),
        ("Cart.total", "shop/cart.py", 2),
        ("apply_discount_code", "web/basket.ts", 1),
        ("404", "web/basket.ts", 2),
        ("run in admin/views.py", "shop/admin/views.py", 1),
        ("shop.api.views", "shop/api/views.py", 1),
        ("tests for the shipping cost", "tests/test_cart.py", 1),
        ("docs on the shipping cost", "docs/shipping.md", 1),
        ("what do zebras pay", "docs/shipping.md", 2),
        ("登录失败", "lib/登录.py", 1),
        ("is", "docs/shipping.md", 2),
        (TRACEBACK, "shop/db/__init__.py", 9),
        ("TypeError: no\n    at f (/app/web/basket.ts:2:3)\n    at g (/app/shop/order.py:3:1)", "web/basket.ts", 2),
        ("The shipping cost is wrong\nMy tests fail, though the docs say otherwise.", "shop/cart.py", 6),
    ],
)
def test_the_first_hit(project, query, path, line):
    project.fill(FILES)
    hit = project.hits(query)[0]
    assert hit.path == path
    assert hit.spans[0].first <= line <= hit.spans[0].last


def test_hits_are_files_that_match_in_the_order_of_their_scores(project):
    assert project.hits("anything") == []
    project.fill(FILES)
    hits = project.hits("shipping cost")
    assert {hit.path for hit in hits} == {"shop/cart.py", "shop/order.py", "tests/test_cart.py", "docs/shipping.md"}
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert hits[-1].score > 0
    assert project.hits("shipping cost", 2) == hits[:2]
    assert project.hits("quokka") == project.hits("?!") == []


def test_any_text_is_a_query(project):
    project.fill(FILES)
    project.catch_up()

    @settings(max_examples=100)
    @given(st.text() | st.text("\"'*():-.^/\\\0`\ud800 aANDOR"))
    def search(text):
        assert "web/basket.ts" in [hit.path for hit in project.engine.search(f"discount\n{text}", 50)]

    search()


@pytest.mark.parametrize("piece", ["a", "a/", "a.", "<!--", "http://", "a_b ", "a.py:1 "])
def test_a_huge_query_is_cut_down(piece):
    query = parse("walrus\n" + piece * 500_000, Tokenizer())
    assert "walrus" in query.terms
    assert len(query.terms) <= 40
    assert len(query.frames) <= 100


@pytest.mark.parametrize(
    ("role", "paths"),
    [
        ("source", "a.py django/test/client.py numpy/testing/utils.py src/latest.rs src/Contest.java lib/docs/page.rb"),
        ("test", "test_a.py a_test.go a.spec.ts src/test/java/A.java ATest.java testing/a.py app/tests.py test/a.js"),
        ("test", "CartSpec.scala spec/helper.rb engines/a/spec/helper.rb src/a_spec.lua"),
        ("source", "PodSpec.java src/openapi/spec/parser.py api_spec.py src/deps/a.ts website/src/App.tsx"),
        ("doc", "README docs/conf.py notes.md"),
        ("example", "examples/a.py"),
        ("data", "package.json Makefile"),
        ("vendored", "vendor/a.go src/third_party/a.c node_modules/a/b.js static/jquery-3.6.0.js"),
    ],
)
def test_roles(role, paths):
    assert {path: role_of(path) for path in paths.split()} == dict.fromkeys(paths.split(), role)


def test_a_quoted_message_finds_the_string_that_prints_it(project):
    filler = "".join(f"def step{n}():\n    pass\n\n\n" for n in range(5))
    project.write("a.py", filler + 'def check(kind):\n    warn("no number is assigned for %s" % kind)\n')
    project.write("b.py", filler + 'def check(kind):\n    warn("assigned number %s" % kind)\n')
    hit = project.hits("The build is noisy\nIt says: no number is assigned for table")[0]
    assert (hit.path, hit.spans[0].symbol) == ("a.py", "check")


def test_the_sentences_of_a_report_count_for_more_than_its_form_and_its_output(project):
    project.fill({"a.py": "use(narwhal)\n", "b.py": "use(quokka)\n", "c.py": "use(ibex)\n", "d.py": "use(walrus)\n"})
    report = "It is broken\n### Narwhal\nThe walrus left when I came in.\n```\nquokka\n```\nibex: 1.2.3\n"
    assert project.paths(report)[0] == "d.py"


@pytest.mark.parametrize(("neighbour", "main_file"), [("sea/z.py", "pass"), ("z/pool.py", "pool.fill()")])
def test_a_file_beside_the_best_or_used_by_it_goes_before_its_equal(project, neighbour, main_file):
    project.write("sea/main.py", f"def feed_walrus():\n    {main_file}\n")
    project.fill({"land/a.py": "use(walrus)\n", neighbour: "use(walrus)\n"})
    assert project.paths("feed_walrus") == ["sea/main.py", neighbour, "land/a.py"]


def test_a_long_sentence_that_mentions_tests_does_not_ask_for_them(project):
    project.fill(FILES)
    assert project.paths("Wrong shipping cost shown for heavy parcels when a test order is placed")[0].startswith(
        "shop"
    )
