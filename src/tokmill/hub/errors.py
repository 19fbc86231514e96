"""What a failure of a Hub client means, and what to do about it."""

import json
import re
from typing import Any

from tokmill.core.errors import TokmillError, first_line, raise_if_exhausted

LOG_IN = "run hf auth login, or set HF_TOKEN"
_BUSY = (408, 429, 500, 502, 503, 504)


class HubError(TokmillError):
    def __init__(self, message: str, status: int | None = None, reset: int = 0) -> None:
        """`reset` is the seconds after which the Hub wants to be asked again, if it says."""
        super().__init__(message)
        self.status, self.reset = status, reset


class HubBusyError(HubError):
    """The Hub did not answer, or asked us to come back later."""


def explain(where: str, error: BaseException) -> HubError | None:
    """None for an error that is not the Hub's."""
    from huggingface_hub import constants

    causes = _causes(error)
    for each in causes:
        raise_if_exhausted(each)
    homes = ("huggingface_hub", "httpx", "httpcore")
    if not any(
        type(each).__module__.startswith(homes) or isinstance(each, ConnectionError)
        for each in causes
    ):
        # The client reads the answer about a card as JSON, even a proxy's error page.
        if isinstance(error, json.JSONDecodeError):
            return HubBusyError(f"{where}: the Hub's answer is not JSON; run again later")
        return None
    for each in causes:
        if (response := getattr(each, "response", None)) is not None:
            return _refusal(where, each, response)
    if constants.HF_HUB_OFFLINE:
        return HubError(f"{where}: this needs the Hub, and HF_HUB_OFFLINE is set; unset it")
    return HubBusyError(
        f"{where}: the Hub cannot be reached ({_safe(first_line(causes[-1]))}); "
        "check the network, and run again"
    )


def _causes(error: BaseException) -> list[BaseException]:
    """The clients wrap one error in another, which may hide the Hub's answer."""
    return [error, *_causes(error.__cause__)] if error.__cause__ else [error]


def _safe(text: str) -> str:
    from huggingface_hub import get_token

    return text.replace(token, "***") if (token := get_token()) else text


def _reset(headers: Any) -> int:
    from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

    if limit := parse_ratelimit_headers(headers):
        return limit.reset_in_seconds
    seconds = headers.get("Retry-After", "")
    return int(seconds) if seconds.isdecimal() else 0


def _refusal(where: str, error: BaseException, response: Any) -> HubError:
    status, code = response.status_code, response.headers.get("X-Error-Code")
    said = _safe(" ".join((getattr(error, "server_message", None) or "").split()))[:300]
    answer = f"HTTP {status}: {said}" if said else f"HTTP {status}"
    if status == 429:
        reset = _reset(response.headers)
        when = f"in {reset:,} s" if reset else "in five minutes"
        return HubBusyError(
            f"{where}: the Hub limits our rate ({answer}); run again {when}", status, reset
        )
    if status in _BUSY:
        problem = f"the Hub cannot be reached ({answer}); check the network, and run again"
        return HubBusyError(f"{where}: {problem}", status)
    if code == "GatedRepo":
        problem = f"the repo is gated ({answer}); ask for access on its page, and {LOG_IN}"
    elif re.search("(?i)storage|quota", said):
        problem = f"your storage on the Hub is full ({answer}); free some, or get more"
    elif status == 403:
        problem = f"not open to you ({answer}); check that your token may do this, or {LOG_IN}"
    elif status in (401, 404):
        problem = (
            f"not found, or not open to you (HTTP {status}); "
            f"check the name and revision, and for a private repo {LOG_IN}"
        )
    else:
        problem = f"the Hub refused with {answer}"
    return HubError(f"{where}: {problem}", status)
