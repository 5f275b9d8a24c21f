"""@Web and the model's web tool, against servers on loopback."""

import gzip

from lca_core.protocol.editor import Decision
from lca_core.tools import web_fetch
from tests.support.model_server import Raw
from tests.support.session import Chat

PAGE = """<html><head><title>Guide</title><script>a < b</script></head><body><nav><a href=/>Home</a></nav>
<h2>Caf\xe9 &amp; more</h2><div hidden><div>unseen</div></div><p>See  <a href="/next">the
rest</a> of <code>it</code>.<ul><li>One<li><p>Two</ul><pre><code>if a:\n    <b>b</b></code></pre>"""
TEXT = "Guide\n\n## Caf\xe9 & more\n\nSee [the rest]({}/next) of `it`.\n\n- One\n- Two\n\n```\nif a:\n    b\n```"


def served(*chunks, kind="text/plain", status=200, **headers):
    return Raw(chunks, status, {"Content-Type": kind} | headers)


async def test_a_page_becomes_text_without_a_proxy_and_only_once_enabled(refs, model, other, monkeypatch):
    monkeypatch.setenv("http_proxy", other.origin)
    monkeypatch.setenv("no_proxy", "")
    model.routes["/old"] = served(status=302, Location="/page")
    model.routes["/page"] = served(PAGE.encode("latin-1"), kind="text/html; charset=latin-1")
    assert "web.enabled" in await refs.refusal(f"@Web({model.origin}/old)")
    assert not model.fetched
    refs.configure({"web.enabled": True})
    assert (await refs.one(f"@Web({model.origin}/old)")).text == TEXT.format(model.origin)
    assert not other.fetched
    assert refs.audited == ["web", "reference"]


async def test_limits(refs, model, other, monkeypatch):
    refs.configure({"web.enabled": True})
    refs.scope.redactor.learn(["tulips+99"])
    model.routes |= {
        "/away": served(status=301, Location=f"{other.origin}/x"),
        "/loop": served(status=302, Location="/loop"),
        "/image": served(b"x", kind="image/png"),
        "/huge": served(gzip.compress(b"word\n" * 2**21), **{"Content-Encoding": "gzip"}),
        "/slow": served(b"x", 30.0),
    }
    cases = {"/away": f"{other.origin}/x", "/loop": "more than 5", "/image": "not text", "/none": "404"}
    for path, why in (cases | {"/s?q=tulips%2B99": "secret", "/s?[SECRET_0123abcd]": "secret"}).items():
        assert why in await refs.refusal(f"@Web({model.origin}{path})")
    assert "user name" in await refs.refusal(f"@Web({model.origin.replace('//', '//me@')}/s)")
    assert "http or https" in await refs.refusal(f"@Web({model.origin.replace('http', 'ftp')})")
    assert not other.fetched
    assert not any(path.startswith("/s") for path in model.fetched)
    text, cut = await web_fetch.fetch(f"{model.origin}/huge")
    assert cut
    assert len(text) == web_fetch.MAX_BYTES
    monkeypatch.setattr(web_fetch, "_TIMEOUT_SECONDS", 0.1)
    assert "did not finish" in await refs.refusal(f"@Web({model.origin}/slow)")


async def test_a_search_goes_to_the_configured_endpoint(refs, other):
    refs.configure({"web.enabled": True})
    assert "web.searchUrl" in await refs.refusal("@Web(a & b)")
    refs.configure({"web.enabled": True, "web.searchUrl": other.origin})
    other.routes["/search"] = {"results": [{"title": "A", "url": "u", "content": "About a"}]}
    found = await refs.one("@Web(a & b)")
    assert (found.text, found.summary) == ("## A\nu\nAbout a", "1 result")
    assert other.fetched == ["/search?q=a+%26+b&format=json"]
    other.routes["/search"] = served(b"<p>Hello", kind="text/html")
    assert "search.formats" in await refs.refusal("@Web(a)")


async def test_the_tool_exists_once_enabled_by_the_user_and_always_asks(refs, rig, other):
    other.routes["/page"] = served(b"Fresh news")
    rig.write(".lca/config.yaml", "web:\n  enabled: true\n")
    chat = Chat(rig)
    assert "web" not in (await chat.turn()).tools
    rig.configure(autoApprove=True, web={"enabled": True})
    chat.decisions = [Decision(False), Decision(True, always=True)]
    assert "denied" in await chat.tool("web", query=f"{other.origin}/page")
    assert not other.fetched
    assert [await chat.tool("web", query=f"{other.origin}/page") for _ in range(2)] == ["Fresh news"] * 2
    assert len(chat.asked) == 3
    assert all(each.danger and not each.always for each in chat.asked)
    await chat.manager.close()
