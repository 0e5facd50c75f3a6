"""Calls to one server that speaks OpenAI's chat protocol: where they may go, and its errors as ours."""

import ipaddress
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import httpx2
import openai

from learnmart import errors
from learnmart.connecting import explaining_settings, settings_advice
from learnmart.data.names import list_names
from learnmart.data.tasks import Task
from learnmart.learn.teachers.costly import Reply
from learnmart.learn.teachers.replies import FIELD, Token, read_reply
from learnmart.validation import one_line

KEY_VARIABLE = "LEARNMART_TEACHER_KEY"
RETRIES, SECONDS = 5, 300
MOST_TOKENS = 2_000
"""Room for a model that reasons first, and an end for one that repeats itself."""
# The client would add the system, its version, and OpenAI's account from the environment.
_HEADERS = ("host", "accept", "accept-encoding", "content-type", "content-length")


class Chat:
    """No redirect is followed, and a proxy carries only HTTPS to another machine."""

    def __init__(
        self, address: str, model: str | None, allowed: str | None, options: Mapping[str, Any]
    ) -> None:
        url = httpx2.URL(address)
        local = _is_loopback(url.host)
        if not local and url.host != (allowed or "").lower().strip("[]"):
            raise errors.PrivacyError(
                f"The teacher at {address} is on another machine, and would be sent rows. To allow that, add "
                f"--send-rows-to {url.host} (send_rows_to={url.host!r})."
            )
        self.address, self.model, self._options, self._key = address, model, options, _key_for(url, local)
        self._unknown: set[str] | None = None
        """The settings that the server does not take, once a call has succeeded."""
        self._proxied = url.scheme == "https" and not local
        with explaining_settings():
            http = httpx2.Client(
                trust_env=self._proxied,
                follow_redirects=False,
                event_hooks={"request": [self._set_headers]},
            )
        self._client = openai.OpenAI(
            base_url=address,
            api_key="set for each request",
            http_client=http,
            max_retries=RETRIES,
            timeout=httpx2.Timeout(SECONDS, connect=10),
        )
        if not model:
            raise errors.UsageError(f"Name the model with --teacher-model (model=).{self._offered()}")

    def ask(self, messages: Sequence[Mapping[str, Any]], task: Task) -> Reply:
        """Until a call has succeeded, a refusal is met by leaving out one more of the settings."""
        settings, unknown = _settings(task), set(self._unknown or ())
        while True:
            wanted = [name for name in settings if name not in unknown]
            body = {key: value for name in wanted for key, value in settings[name].items()}
            try:
                completion = self._client.chat.completions.create(
                    model=self.model, messages=messages, extra_body={**body, **self._options}
                )
            except openai.APIError as error:
                if getattr(error, "status_code", None) not in (400, 413, 422):
                    raise self._failure(error) from None
                if self._unknown is not None or not wanted:
                    return Reply(None, self._quoted(error), refused=True)
                unknown.add(next((name for name in wanted if name in str(error)), wanted[0]))
            else:
                self._unknown = unknown
                return self._reply(completion, task)

    def _reply(self, completion: Any, task: Task) -> Reply:
        try:
            choice, tokens = completion.choices[0], []
            content = choice.message.content or ""
            if isinstance(content, list):  # as some servers send a model's reasoning and then its answer
                content = "".join(part.get("text", "") for part in content)
            text = str(content)
        except (AttributeError, TypeError, IndexError):
            raise errors.UsageError(
                f"{self.address} does not answer as a chat server. Check the address."
            ) from None
        with suppress(AttributeError, TypeError, ValueError):  # they are often absent, or of an older shape
            tokens = [
                Token(
                    step.token + "",
                    {each.token + "": float(each.logprob) for each in [*step.top_logprobs, step]},
                )
                for step in choice.logprobs.content
            ]
        used = getattr(completion.usage, "total_tokens", None) or 0
        return Reply(read_reply(text, tokens, task), self._quoted(text), used)

    def _failure(self, error: Exception) -> errors.LearnmartError:
        status, said = getattr(error, "status_code", None), self._quoted(error)
        if status == 402 or "insufficient_quota" in str(error):
            return errors.ForbiddenError(
                f"The account at {self.address} is empty. Add credit, and run this again."
            )
        if status in (401, 403):
            return errors.AuthenticationError(f"{self.address} refuses the key ({said}). Set {KEY_VARIABLE}.")
        if "image input" in str(error):  # llama.cpp calls that an error of its own, and no refusal
            return errors.ModelError(f"{self.model} cannot see pictures ({said}). Use a model with vision.")
        if status == 404:
            advice = self._offered() or " Check the name, and the address, which usually ends in /v1."
            return errors.NotFoundError(f"{self.address} has no model {self.model!r}.{advice}")
        if status and 300 <= status < 400:
            return errors.UsageError(
                f"{self.address} redirects, and rows follow no redirect. Name the final address."
            )
        advice = ""
        if isinstance(cause := error.__cause__, Exception):  # the client says only "Connection error"
            said = self._quoted(cause)
            advice = settings_advice(cause) if self._proxied else ""
        return errors.UnavailableError(
            f"The teacher at {self.address} does not answer ({said}). Its replies so far are kept: check the "
            f"server, and run this again.{advice}"
        )

    def _offered(self) -> str:
        with suppress(openai.APIError, AttributeError, TypeError, ValueError):
            models = self._client.with_options(max_retries=0).models.list().data
            return f" It has {list_names([each.id for each in models]) or 'none'}."
        return ""

    def _quoted(self, said: object) -> str:
        """A server may repeat the key."""
        return one_line(Exception(str(said).replace(self._key, "...") if self._key else said))

    def _set_headers(self, request: httpx2.Request) -> None:
        for name in set(request.headers) - set(_HEADERS):
            del request.headers[name]
        request.headers["User-Agent"] = "learnmart"
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"


def _settings(task: Task) -> dict[str, dict[str, Any]]:
    """What helps where a server takes it, under the word that its refusal would have."""
    name = {"type": "string", "enum": list(map(str, task.classes))}
    answers = {
        "class": name,
        "labels": {"type": "array", "items": name, "maxItems": task.width},
        "number": {"type": "number"},
    }
    schema = {
        "type": "object",
        "properties": {FIELD: answers[task.answer]},
        "required": [FIELD],
        "additionalProperties": False,
    }
    constraint = {"type": "json_schema", "json_schema": {"name": FIELD, "strict": True, "schema": schema}}
    return {
        "logprobs": {"logprobs": True, "top_logprobs": 5},
        "response_format": {"response_format": constraint},
        "max_tokens": {"max_tokens": MOST_TOKENS},
        "temperature": {"temperature": 0},
    }


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _key_for(url: httpx2.URL, local: bool) -> str:
    """OpenAI's own variable goes to OpenAI alone."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not key and url.host == "api.openai.com":
        key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise errors.UsageError(f"{KEY_VARIABLE} holds characters that no key has. Copy it again.")
    trusted = os.environ.get("LEARNMART_ALLOW_HTTP", "").lower().split(",")
    if key and url.scheme == "http" and not local and url.host not in trusted:
        raise errors.UsageError(
            f"The key would travel to {url.host} unencrypted. Use an https:// address or, if you trust that "
            f"network, set LEARNMART_ALLOW_HTTP={url.host}."
        )
    return key
