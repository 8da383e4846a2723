"""Wikimedia Commons, through the MediaWiki Action API."""

import re
from collections.abc import Callable, Container, Iterator
from functools import cached_property
from html.parser import HTMLParser
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field

import weakbench
from weakbench import Hit, InputError
from weakbench_plugins.image_sources.polite_http import ApiCall, PoliteClient, api_error
from weakbench_plugins.image_sources.user_agent import user_agent
from weakbench_plugins.parameters import Count, Whole, explained

MAX_DEPTH = 10_000
THUMBNAILS_PER_CALL = 50
MAX_PER_MINUTE = 200
MAX_LAG_SECONDS = 5
# https://www.mediawiki.org/wiki/Common_thumbnail_sizes; others are refused.
STANDARD_WIDTHS = (20, 40, 60, 120, 250, 330, 500, 960, 1280, 1920, 3840)
GONE, NOT_RENDERED = {400, 404, 410}, 500
# So many in a row are no longer the files' fault: the server is down, or wants no more requests.
MAX_REFUSALS = 10
SEARCH_SYNTAX = re.compile(r"""[!"#$%&()*+,\-./:;<=>?@\[\\\]^_`{|}~\u201c\u201d\u05f4]""")

type Warn = Callable[[str], None]
type Failed = Callable[[str, bool], None]
type WebAddress = Annotated[
    str,
    Field(pattern=r"(?i)^\s*https?://."),
    explained("it must be an address that starts with https:// or http://"),
]


class UnscalableFile(Exception):
    """One file of a batch can't have a thumbnail, for which the API refuses the whole batch."""


class Commons:
    """Searches Wikimedia Commons for bitmaps, and gives each one's author and licence.

    Parameters
    ----------
    contact : your e-mail address or web page, which Wikimedia requires. By default, WEAKBENCH_CONTACT.
    width : of the thumbnails, in pixels. It is rounded up to one of Wikimedia's standard widths.
    per_minute : the most requests a minute, searches and downloads together. Over 200 counts as 200, unless
        the server is on this machine.
    retries : for each request that fails or is asked to wait.
    """

    notes = ["The images come from a live search of Wikimedia Commons, whose results change over time."]

    uses_network = True

    _refusals = 0

    def __init__(
        self,
        contact: str = "",
        width: Count = 330,
        per_minute: Count = 180,
        retries: Whole = 4,
        api_url: WebAddress = "https://commons.wikimedia.org/w/api.php",
    ) -> None:
        self.contact = contact
        self.width = width
        self.per_minute = per_minute
        self.retries = retries
        self.api_url = api_url

    @cached_property
    def _client(self) -> PoliteClient:
        try:
            address = urlsplit(self.api_url.strip())
        except ValueError as error:
            raise InputError(f"The api_url {self.api_url!r} is no address: {error}.") from None
        is_local = address.hostname in ("localhost", "127.0.0.1", "::1")
        per_minute = self.per_minute if is_local else min(self.per_minute, MAX_PER_MINUTE)
        return PoliteClient(address.netloc, user_agent(self.contact, is_local), per_minute, self.retries)

    def search(
        self,
        query: str,
        limit: int,
        category: str | None = None,
        known: Container[str] = (),
        failed: Failed = lambda reason, for_good: None,
        warn: Warn = lambda message: None,
    ) -> Iterator[Hit]:
        """Results whose origin is `known` count towards `limit`, but are neither downloaded nor yielded.

        The next result takes the place of one that can't be fetched.
        """
        weakbench.check_annotations(self)
        if limit > MAX_DEPTH:
            raise InputError(f"Commons gives at most {MAX_DEPTH:,} results of a search, not {limit:,}.")
        files = self._files(as_words(query), failed, warn)
        while limit > 0 and (file := next(files, None)):
            origin = file.get("descriptionurl", file["thumburl"])
            if origin not in known:
                response, fault, _ = self._client.get(file["thumburl"], warn)
                if response is None or fault:
                    self._note_failure(f"{origin} {fault}", getattr(response, "status_code", 0), failed)
                    continue
                credit = (detail(file, name) for name in ("Artist", "LicenseShortName", "LicenseUrl"))
                yield Hit(response.content, origin, *credit)
            limit, self._refusals = limit - 1, 0

    def _note_failure(self, reason: str, status: int, failed: Failed) -> None:
        failed(reason, status in GONE)
        self._refusals += status not in (*GONE, NOT_RENDERED)
        if self._refusals >= MAX_REFUSALS:
            self._refusals = 0
            raise InputError(
                f"The server refused {MAX_REFUSALS} files in a row; the last: {reason}. Run again later."
            )

    def _files(self, words: str, failed: Failed, warn: Warn) -> Iterator[dict[str, Any]]:
        """The `imageinfo` of each result in rank order. A refused batch is halved until its bad file is alone."""
        seen: set[str] = set()
        offset, size, suspects_end = 0, THUMBNAILS_PER_CALL, 0
        while offset < MAX_DEPTH:
            try:
                pages, onward = self._batch(words, offset, size, warn)
            except UnscalableFile as error:
                if size > 1:
                    size, suspects_end = (size + 1) // 2, offset + size
                    continue
                failed(str(error), True)
                pages, onward, suspects_end = {}, offset + 1, 0
            for number in sorted(pages.keys() - seen, key=lambda number: pages[number].get("index", 0)):
                yield from (file for file in pages[number].get("imageinfo", [])[:1] if "thumburl" in file)
            seen.update(pages)
            if onward <= offset:
                return
            offset, size = onward, size if onward < suspects_end else THUMBNAILS_PER_CALL

    def _batch(self, words: str, offset: int, size: int, warn: Warn) -> tuple[dict[str, Any], int]:
        """Some results by page number, and the offset of the next ones, which is 0 after the last."""
        request: dict[str, str | int] = {
            "action": "query",
            "format": "json",
            "maxlag": MAX_LAG_SECONDS,
            "generator": "search",
            "gsrsearch": f"filetype:bitmap {words}",
            "gsrnamespace": 6,
            "gsroffset": offset,
            "gsrlimit": size,
            "prop": "imageinfo",
            "iiprop": "url|extmetadata",
            "iiurlwidth": next((w for w in STANDARD_WIDTHS if w >= self.width), STANDARD_WIDTHS[-1]),
            "iiextmetadatafilter": "Artist|LicenseShortName|LicenseUrl",
        }
        pages: dict[str, Any] = {}
        continuations: list[Any] = [{}]
        while True:
            reply = self._call(request | continuations[-1], warn)
            for number, page in reply.get("query", {}).get("pages", {}).items():
                pages[number] = page | pages.get(number, {})
            onward = reply.get("continue", {})
            # With `iicontinue`, the next reply holds the rest of this batch's details.
            if "iicontinue" not in onward or onward in continuations:
                return pages, int(onward.get("gsroffset", 0))
            continuations.append(onward)

    def _call(self, request: ApiCall, warn: Warn) -> dict[str, Any]:
        response, fault, _ = self._client.get(self.api_url, warn, request)
        if response is None or fault:
            raise InputError(f"{self.api_url} {fault}. Run again later.")
        if error := api_error(response):
            if error.get("code") == "urlparamnormal":
                raise UnscalableFile(error.get("info"))
            raise InputError(f"{self.api_url} refused the search: {error.get('code')}: {error.get('info')}")
        try:
            return dict(response.json())
        except (ValueError, TypeError) as cause:
            raise InputError(f"{self.api_url} didn't answer as a MediaWiki API does.") from cause


def as_words(query: str) -> str:
    """The query without search syntax, which is punctuation and a capital AND, OR or NOT."""
    words = " ".join(SEARCH_SYNTAX.sub(" ", query.lower()).split())
    if not words:
        raise InputError(f"The query {query!r} has no words to search for.")
    return words


def detail(file: dict[str, Any], name: str) -> str:
    """One field of `extmetadata`, which is HTML, as plain text."""
    reader = _TextReader()
    reader.feed(str((file.get("extmetadata") or {}).get(name, {}).get("value", "")))
    reader.close()
    return " ".join("".join(reader.pieces).split())


class _TextReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        if tag in ("br", "p", "div", "li", "dd", "td"):
            self.pieces.append(" ")

    def handle_data(self, data: str) -> None:
        if self.cdata_elem is None:  # type: ignore[attr-defined]
            self.pieces.append(data)
