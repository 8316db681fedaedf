"""Removes known secrets from text, and learns those that a script asks the runner to mask."""

import json
import re
from collections.abc import Iterable

from steadyci.core import protocol, secrets
from steadyci.core.secrets import SHORTEST


class Redactor:
    """Replaces known secrets with `***`."""

    def __init__(self) -> None:
        self._secrets: list[str] = []
        self._public: set[str] = set()

    @property
    def longest_secret(self) -> int:
        """This is its length in bytes."""
        return max((len(encode(secret)) for secret in self._secrets), default=0)

    def hide(self, secret: str) -> list[str]:
        """Hide each line of a value, also as JSON and `set -x` quote it. Return the lines that are new."""
        lines = (line.strip() for line in secret.lstrip("\ufeff").splitlines())
        new = [line for line in dict.fromkeys(lines) if len(line) >= SHORTEST and line not in self._secrets]
        if not new:
            return new
        spellings = (
            spelling
            for line in new
            for spelling in (line, json.dumps(line)[1:-1], line.replace("'", "'\\''"))
        )
        self._secrets = sorted({*self._secrets, *spellings}, key=len, reverse=True)
        return new

    def hide_all(self, found: Iterable[str]) -> None:
        for secret in found:
            self.hide(secret)

    def hide_masked(self, lines: bytes) -> None:
        """Hide what these whole lines of a script's output ask the runner to mask."""
        self.hide_all(protocol.masked_values(lines))

    def quote(self, text: str) -> str:
        """Return another program's words without the secrets that we know, or that they give away."""
        return secrets.hide_in(self.redact(text))

    def keep_visible(self, *texts: str) -> None:
        """Never alter these names or paths of ours, even if a secret happens to be a part of one."""
        self._public.update(filter(None, texts))

    def redact(self, text: str) -> str:
        for secret in self._secrets:
            around = [text for text in self._public if secret in text]
            if around:
                either = "|".join(map(re.escape, [*sorted(around, key=len, reverse=True), secret]))
                text = re.sub(either, lambda found: found[0] if found[0] in self._public else "***", text)
            else:
                text = text.replace(secret, "***")
        return text

    def redact_bytes(self, data: bytes) -> bytes:
        """Redact another program's output, in which nothing is ours."""
        for secret in self._secrets:
            data = data.replace(encode(secret), b"***")
        return data

    def redact_value(self, value: object) -> object:
        """Redact the strings in a JSON value, so that it stays JSON and its numbers stay as they are."""
        if isinstance(value, str):
            return self.redact(value)
        if not self._secrets:
            return value
        if isinstance(value, dict):
            return {key: self.redact_value(item) for key, item in value.items()}
        return [self.redact_value(item) for item in value] if isinstance(value, (list, tuple)) else value


def encode(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")
