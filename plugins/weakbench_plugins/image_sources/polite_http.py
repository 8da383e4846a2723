"""Fetching at the pace of Wikimedia's robot policy: https://wikitech.wikimedia.org/wiki/Robot_policy."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import requests
import xxhash
from filelock import FileLock
from requests.adapters import Retry

import weakbench
from weakbench import InputError

TIMEOUT_SECONDS = 30
LONGEST_WAIT_SECONDS = 600
BYTES_PER_SECOND = 25e6 / 8
# A rest follows an API call that was slow, and any request to slow down.
SLOW_CALL_SECONDS, REST_SECONDS = 1, 5
BUSY_STATUSES = {429, 502, 503, 504}
BUSY_API_ERRORS = {"maxlag", "ratelimited", "cirrussearch-too-busy-error", "cirrussearch-backend-error"}

type ApiCall = Mapping[str, str | int]


class Reply(NamedTuple):
    response: requests.Response | None
    fault: str = ""
    """What went wrong, as the end of a sentence that starts with the address."""
    pause: float = 0
    """Seconds before the next request, if this one is worth repeating."""


class PoliteClient:
    """One request at a time, evenly spaced, over all clients of `site` that share a cache folder.

    A file there holds the time of the next turn, so a pause also binds other workers and the next run.
    """

    def __init__(self, site: str, user_agent: str, per_minute: int, retries: int) -> None:
        self._site, self._interval, self._retries = site, 60 / per_minute, retries
        self._session = requests.Session()
        self._session.headers["User-Agent"] = user_agent

    def get(self, url: str, warn: Callable[[str], None], api_call: ApiCall | None = None) -> Reply:
        """The first reply that doesn't ask to wait, or the last one. Without `api_call`, `url` is a file's."""
        for attempt in range(self._retries + 1):
            with self._turn(warn) as next_turn:
                started = time.time()
                reply = self._ask(url, api_call, attempt)
                rests = [
                    reply.pause,
                    0 if reply.response is None else len(reply.response.content) / BYTES_PER_SECOND,
                ]
                if api_call and time.time() - started > SLOW_CALL_SECONDS:
                    rests.append(REST_SECONDS)
                next_turn.write_text(str(max(started + self._interval, time.time() + max(rests))))
            if not reply.pause:
                break
        return reply

    @contextmanager
    def _turn(self, warn: Callable[[str], None]) -> Iterator[Path]:
        file = weakbench.cache_file("pace", xxhash.xxh3_128_hexdigest(self._site.encode()), "time")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(file.with_suffix(".lock")):
                wait = 0.0
                with suppress(FileNotFoundError, ValueError):
                    wait = float(file.read_text()) - time.time()
                if wait > max(LONGEST_WAIT_SECONDS, self._interval):
                    raise InputError(
                        f"{self._site} asks for a pause of {wait:.0f} seconds. Run again after that."
                    )
                if wait > max(REST_SECONDS, self._interval):
                    warn(f"{self._site} is busy; waiting {wait:.0f} seconds")
                if wait > 0:
                    time.sleep(wait)
                yield file
        except OSError as error:
            raise InputError(f"Can't write to {file.parent}: {error.strerror or error}.") from error

    def _ask(self, url: str, api_call: ApiCall | None, attempt: int) -> Reply:
        growth = min(2**attempt, 32)
        try:
            response = self._session.get(url, params=api_call, timeout=TIMEOUT_SECONDS)
        except requests.RequestException as error:
            # A malformed address is a ValueError, and won't get better.
            pause = 0 if isinstance(error, ValueError) else growth
            return Reply(None, f"could not be fetched ({type(error).__name__})", pause)
        fault = "" if response.ok else f"answered {response.status_code} {response.reason}"
        # A file's 500 says that no thumbnail can be made of it. Asking again only gets the file throttled.
        busy = response.status_code in BUSY_STATUSES or bool(api_call and response.status_code == 500)
        # The API reports a lag with status 200.
        if api_call and (code := api_error(response).get("code")) in BUSY_API_ERRORS:
            fault, busy = f"is busy ({code})", True
        return Reply(response, fault, max(retry_after(response), REST_SECONDS * growth) if busy else 0)


def api_error(response: requests.Response) -> dict[str, str]:
    with suppress(ValueError, TypeError, KeyError):
        return dict(response.json()["error"])
    return {}


def retry_after(response: requests.Response) -> float:
    with suppress(Exception):  # The header may be missing, or neither seconds nor a date.
        return float(Retry().parse_retry_after(response.headers["Retry-After"]))
    return 0
