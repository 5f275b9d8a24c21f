"""Converting a web page to Markdown-like text: what a reader would see, without the scripts and the navigation."""

import re
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import urljoin

_SKIPPED_TAGS = frozenset(("script", "style", "noscript", "template", "svg", "nav", "iframe", "select", "button"))
_VOID_TAGS = frozenset(("area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "wbr"))
_TAGS_WITHOUT_REQUIRED_END = _VOID_TAGS | {"p", "li", "tr", "td", "option", "html", "body"}
_START_TEXT = {
    **dict.fromkeys(("p", "ul", "ol", "dl", "table", "blockquote", "section", "article", "hr", "title"), "\n\n"),
    **dict.fromkeys(("div", "br", "tr", "dt", "dd", "header", "footer"), "\n"),
    **{f"h{level}": f"\n\n{'#' * level} " for level in range(1, 7)},
    "li": "\n- ",
    "td": " | ",
    "th": " | ",
    "code": "`",
    "pre": "\n\n```\n",
}
_END_TEXT = {tag: "\n\n" for tag, text in _START_TEXT.items() if text.startswith("\n\n")}
_END_TEXT |= {"div": "\n", "code": "`", "pre": "\n```\n\n"}
_HIDDEN_STYLE = re.compile(r"display:\s*none|visibility:\s*hidden")
_MAX_UNFINISHED_TAG_LENGTH = 20_000


def html_to_text(html: str, url: str) -> str:
    """Convert a page. Its links are made absolute with `url`."""
    extractor = _TextExtractor(url)
    # The parser asserts on some malformed declarations, and takes quadratic time to close an endless tag.
    with suppress(AssertionError):
        extractor.feed(html)
        if len(extractor.rawdata) < _MAX_UNFINISHED_TAG_LENGTH:
            extractor.close()
    lines = "".join(extractor.parts).split("\n")
    text = "\n".join(line.rstrip() for line in lines)
    return re.sub(r"\n{3,}", "\n\n", text).strip()


class _TextExtractor(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.parts = ["\n"]
        self._url = url
        self._link_target = ""
        self._in_pre = False
        self._skipped_tag = ""
        self._skip_depth = 0
        """How many elements with the name `_skipped_tag` are open. No text is kept while this is above 0."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if self._skip_depth:
            if tag == self._skipped_tag:
                self._skip_depth += 1
        elif _should_skip(tag, attributes):
            self._skipped_tag = tag
            self._skip_depth = 1
        elif self._in_pre:
            if tag == "br":
                self.parts.append("\n")
        elif tag == "a":
            self._open_link(attributes.get("href") or "#")
        elif tag in _START_TEXT:
            self._in_pre = tag == "pre"
            starts_list_item = tag in ("p", "div") and self.parts[-1] == _START_TEXT["li"]
            if not starts_list_item:
                self.parts.append(_START_TEXT[tag])

    def handle_endtag(self, tag: str) -> None:
        if self._skip_depth:
            if tag == self._skipped_tag:
                self._skip_depth -= 1
        elif tag == "a" and self._link_target:
            self.parts.append(f"]({self._link_target})")
            self._link_target = ""
        elif tag == "pre":
            if self._in_pre:
                self._in_pre = False
                self.parts.append(_END_TEXT[tag])
        elif tag in _END_TEXT and not self._in_pre:
            self.parts.append(_END_TEXT[tag])

    def handle_data(self, data: str) -> None:
        if self._skip_depth:
            return
        if not self._in_pre:
            data = re.sub(r"\s+", " ", data)
            if self.parts[-1][-1].isspace():
                data = data.lstrip()
        if data:
            self.parts.append(data)

    def _open_link(self, href: str) -> None:
        if href.startswith("#"):
            return
        with suppress(ValueError):
            target = urljoin(self._url, href)
            if target.startswith("http"):
                self._link_target = target
                self.parts.append("[")


def _should_skip(tag: str, attributes: dict[str, str | None]) -> bool:
    if tag in _SKIPPED_TAGS:
        return True
    # Without an end tag, it is not known where a hidden element ends.
    if tag in _TAGS_WITHOUT_REQUIRED_END:
        return False
    return "hidden" in attributes or bool(_HIDDEN_STYLE.search(attributes.get("style") or ""))
