"""The web, for @Web and for the model's tool: what may be asked of it, and what comes back."""

import asyncio
import json
import re
from dataclasses import dataclass
from importlib import import_module
from urllib.parse import unquote, unquote_plus, urlencode, urlsplit

from pydantic import Field

from lca_core.config.schema import Settings, is_address
from lca_core.guards.secrets import PLACEHOLDER, Redactor
from lca_core.protocol.errors import ToolError
from lca_core.protocol.text import counted, fix_surrogates
from lca_core.tools.tool import Action, Arguments, Tool, ToolContext, ToolOutcome

_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_LONGEST = 2_000
_MOST_RESULTS = 10


@dataclass(frozen=True, slots=True)
class Page:
    text: str
    summary: str


@dataclass(frozen=True, slots=True)
class Visit:
    """A request that has been checked, and not yet made."""

    title: str
    url: str
    search: bool

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]

    async def make(self) -> Page:
        """Raises ToolError."""
        await asyncio.to_thread(import_module, "lca_core.tools.web_fetch")
        from lca_core.tools.web_fetch import fetch

        try:
            text, cut = await fetch(self.url)
        except ToolError as error:
            raise ToolError(error.message, _SEARCH_HINT if self.search else error.hint) from error
        if self.search:
            return _results(text)
        text = fix_surrogates(text).strip() or "(The page has no text. It may need JavaScript.)"
        summary = counted(text.count("\n") + 1, "line") + ", cut" * cut
        return Page(text + "\n[Cut: the page is too large to read whole.]" * cut, summary)


_SEARCH_HINT = "Check web.searchUrl. SearXNG needs json among its search.formats."


def planned(asked: str, settings: Settings, redactor: Redactor) -> Visit:
    """`asked` is an address, or words to search for. Raises ToolError."""
    if not settings.web.enabled:
        raise ToolError("The web is switched off.", "Set web.enabled to true to allow it.")
    if not 0 < len(asked := asked.strip()) <= _LONGEST or not asked.isprintable():
        raise ToolError(f"An address or a query is one line of at most {_LONGEST:,} characters.")
    if any(PLACEHOLDER.search(redactor.redact(form)) for form in (asked, unquote(asked), unquote_plus(asked))):
        raise ToolError("It holds a secret, which never goes into an address or a search.")
    if _ADDRESS.match(asked):
        return Visit(asked, _checked(asked), search=False)
    if not settings.web.search_url:
        raise ToolError("No search is set up.", "Give an address that begins with https://, or set web.searchUrl.")
    parts = urlsplit(settings.web.search_url)
    query = "&".join(filter(None, [parts.query, urlencode({"q": asked, "format": "json"})]))
    return Visit(f"Search: {asked}", parts._replace(path=parts.path or "/search", query=query).geturl(), search=True)


def _checked(url: str) -> str:
    if not is_address(url):
        raise ToolError("That is not a valid http or https address.")
    if "@" in (host := urlsplit(url).netloc) or "\\" in host:
        raise ToolError("An address may not hold a user name or a password.")
    return url


def _results(text: str) -> Page:
    try:
        results = json.loads(text)["results"][:_MOST_RESULTS]
        entries = [f"## {each['title']}\n{each['url']}\n{each.get('content') or ''}".strip() for each in results]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise ToolError("The search did not answer with results in SearXNG's JSON form.", _SEARCH_HINT) from None
    return Page(fix_surrogates("\n\n".join(entries)) or "No results.", counted(len(entries), "result"))


class Web(Arguments):
    query: str = Field(description="An http(s) address to read, or words to search for")


async def _prepare(arguments: Web, context: ToolContext) -> Action:
    visit = planned(arguments.query, context.settings, context.redactor)

    async def run() -> ToolOutcome:
        page = await visit.make()
        return ToolOutcome(page.text, page.summary, language="markdown")

    return Action(
        run,
        arguments.query,
        danger=f"This is sent over the NETWORK, to {visit.host}.",
        outcome_if_stopped=lambda: ToolOutcome("The user stopped the call.", "stopped"),
    )


NAME = "web"
_TOOL = Tool(
    NAME,
    "Read a web page as text, or search the web. The user must approve each use.",
    "external",
    Web,
    lambda arguments: f"Web {arguments.query.strip()}",
    _prepare,
)


def tools(settings: Settings) -> tuple[Tool[Web], ...]:
    """The model does not hear of the web until it is switched on."""
    return (_TOOL,) if settings.web.enabled else ()
