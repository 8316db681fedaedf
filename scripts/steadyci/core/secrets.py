"""The one definition of a secret, for variables, a chart's values and the lines that we quote.

A value is a secret by its name, as in `DB_PASS`, `clientSecret` or `--api-key`, or by its shape, as a token
or the password in an address is.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

HIDDEN = "***"
SHORTEST = 4  # Hiding anything shorter wherever it stands would shred the log and protect nothing.
_SHORTEST_CREDENTIAL = 8

# These match a name in upper case, with `_` between its words.
_PASSWORD = r"PASS(?:WORD|WD|PHRASE)|(?:^|_)PASS[0-9]*$|_PWD?$|^(?:PG|SSH|DB)PASS$"
_CREDENTIAL = (
    r"SECRET|CREDENTIAL|TOKENS?[0-9]*(?:_|$)|(?:API|ACCESS|ACCOUNT|PRIVATE|LICENSE)KEY|ACCESS_SIGNATURE"
    r"|(?:^|_)(?:KEYS?|PAT|PASS|CREDS?|COOKIES?|WEBHOOK|DSN|BEARER|JWT)[0-9]*(?:_|$)|(?:^|_)AUTH(?:ORIZATION)?$"
)
# Such a name says where a secret is, or something about it.
_ONLY_REFERS = (
    r"^EXISTING_|_(?:NAMES?|REFS?|FILE|PATH|DIR|STDIN|CLASS|TYPE|ERROR|EXCEPTION|ENABLED|COUNT|LENGTH|LIMIT)$"
    r"|IMAGE_PULL_SECRETS?$|(?:PASSWORD|TOPOLOGY|LABEL|SELECTOR|TAINT|PUBLIC)_KEYS?$"
)
# In a sentence these words seldom name a secret.
_EVERYDAY_WORDS = ("key", "keys", "token", "tokens", "pass", "secret", "secrets", "auth", "credentials")
# The last is what a chart's variants make up.
_NEVER_SECRET = (
    r"(?i)true|false|none|null|passed|failed|skipped|required|error|\*+|\$\{.*|\$[A-Z_]+|made-up-\d{1,4}"
)
_LABEL_KEY = r"(?:[a-z0-9-]+\.)+(?:com|io|sh|ai|dev|org|run)/[\w.-]+"  # Such as nvidia.com/gpu.
# Anyone who can see the run knows these, so they are no secret whatever a variable is called.
_PUBLIC = (
    *("GITHUB_RUN_ID", "GITHUB_SHA", "GITHUB_REF", "GITHUB_REF_NAME", "GITHUB_HEAD_REF", "GITHUB_JOB"),
    *("GITHUB_REPOSITORY", "GITHUB_WORKSPACE", "RUNNER_TEMP"),
)

# The first group of each is the secret.
_SHAPES = (
    r"((?:gh[pousr]_|github_pat_|glpat-|hf_|npm_|pypi-|nvapi-|bak-|dckr_pat_|xox[a-z]-|\bsk[-_]|ya29\.|AIza)"
    r"(?=[\w.-]*[A-Z0-9]|[a-z]{20})[\w.-]{16,})",
    r"\b((?:AKIA|ASIA)[A-Z0-9]{12,})",
    r"\b(eyJ[\w-]{8,}(?:\.[\w-]+)*)",
    r"(-----BEGIN [A-Z ]*PRIVATE KEY-----.*)",
    r"://([^/\s]+)@",
    r"://[^/:@\s]*:([^/\s]+)@",
    r"hooks\.slack\.com/\w+/([\w/]+)",
    r"(?i)[?&][\w-]*(?:sig|signature|credential|token|key|jwt|secret|password)=([^&\s\"']+)",
    r"(?i)\b(?:bearer|basic|authorization: *token) +(?=[\w.~+/=-]*[\d=]|\w{20})([\w.~+/=-]{8,})",
    r"(?<![\w-])(?:-u|--user)[\"', =]+(?!\d+:\d)[\w.@-]+:([^\s\"']+)",
    r"\b(?:login|sshpass)\b[^\n]{0,200}?[\s\"']-p[\"', ]+([^\s\"']+)",
)
_LONG_WORD = r"[A-Za-z0-9+]{32,}={0,2}"

_QUOTE = r"""\\?["']"""  # It may be escaped, in JSON inside JSON.
_CLOSED = rf"(?:{_QUOTE})?"
_ASSIGNED = "|".join(
    (
        r"=(?!=)",  # name=value
        rf"{_CLOSED} *(?:=>?|:) *(?={_QUOTE})",  # name = "value", or "name": "value"
        rf"{_CLOSED},?\s*{_CLOSED}[Vv]alue{_CLOSED}: *",  # A variable in a pod: name, and then value: ...
    )
)
# A name, and what lies between it and its value.
_LABEL = (
    r"(?<![\w-])(?P<dashes>-{0,2})(?P<name>[A-Za-z][\w-]{0,80})"
    rf"(?:{_ASSIGNED}|(?P<colon>{_CLOSED}: +|{_QUOTE}:)|(?P<next_word>{_QUOTE}, *| +))"
)
_QUOTED_VALUE = rf"({_QUOTE})(.*?)(?<!\\)\1"
# A password may hold any sign, so only the next `name=` ends a value before a space does.
_BARE_VALUE = r"""["']?((?:(?![;&,] ?[\w.-]+=)[^\s"'])*[^\s"',;.)\]}\\])"""


class _Found(NamedTuple):
    """A secret in a text. One that is `distinct` is unlikely to be an ordinary word anywhere else."""

    start: int
    end: int
    distinct: bool


def is_secret(name: str, value: str) -> bool:
    """Judge by the name. Unless it is a password, a short value such as SORT_KEY=name is left alone."""
    if not _may_be_secret(name, value):
        return False
    return len(value) >= (SHORTEST if _is_password(name) else _SHORTEST_CREDENTIAL)


def mentions_secret(name: str) -> bool:
    """Return whether a name is that of a secret, or of something about one, as TOKEN_FILE is."""
    return _is_password(name) or bool(re.search(_CREDENTIAL, _words(name)))


def in_variables(variables: Mapping[str, str], env: Mapping[str, str]) -> Iterator[str]:
    """Yield each secret in these variables: whole values, the items of lists, and what lies inside any."""
    public = {env.get(name) for name in _PUBLIC}
    for name, value in variables.items():
        if value in public:
            continue
        if is_secret(name, value):
            yield value
            yield from (item for item in re.split(r"\s*[,;]\s*", value) if len(item) >= _SHORTEST_CREDENTIAL)
        yield from in_text(value)


def in_values(value: object, name: str = "") -> Iterator[str]:
    """Yield each secret in a tree such as a chart's values, with its lists of variables and of arguments."""
    if isinstance(value, dict):
        is_selector = "operator" in value or "effect" in value
        for key, inner in value.items():
            if key == "value" and "name" in value:
                yield from in_values(inner, str(value["name"]))
            elif not (key == "key" and is_selector):
                yield from in_values(inner, str(key))
    elif isinstance(value, list):
        previous: object = None
        for item in value:
            follows_flag = isinstance(previous, str) and re.fullmatch(r"--[\w-]+", previous)
            is_flag = str(item).startswith("--")
            yield from in_values(item, str(previous) if follows_flag and not is_flag else name)
            previous = item
    elif value is not None:
        yield from in_variables({name.rpartition(".")[2]: str(value)}, {})


def in_text(text: str) -> Iterator[str]:
    """Yield the secrets that a text gives away, and that can be hidden wherever else they stand."""
    return (text[found.start : found.end] for found in _find(text) if found.distinct)


def hide_in(text: str) -> str:
    """Hide each secret that a text gives away, for a line that we quote."""
    pieces, position = [], 0
    for start, end, _ in sorted(_find(text)):
        if start >= position:
            pieces += [text[position:start], HIDDEN]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def _find(text: str) -> Iterator[_Found]:
    for shape in _SHAPES:
        for match in re.finditer(shape, text):
            is_user = text.startswith("://", match.start()) and match.start(1) == match.start() + 3
            yield _Found(*match.span(1), distinct=not is_user)
    for match in re.finditer(_LONG_WORD, text):
        if _looks_random(match[0]):
            yield _Found(*match.span(), distinct=True)
    for label in re.finditer(_LABEL, text):
        if found := _labelled_value(label):
            yield found


def _labelled_value(label: re.Match[str]) -> _Found | None:
    """Return the value after a label, if that makes it a secret."""
    name, text = label["name"], label.string
    is_flag = label["dashes"] == "--"
    if (label["next_word"] and not is_flag) or not mentions_secret(name):
        return None
    if quoted := re.compile(_QUOTED_VALUE).match(text, label.end()):
        start, end = quoted.span(2)
    elif bare := re.compile(_BARE_VALUE).match(text, label.end()):
        start, end = bare.span(1)
    else:
        return None
    value = text[start:end]
    if not _may_be_secret(name, value) or (label["next_word"] and value.startswith("--")):
        return None

    distinct = is_secret(name, value)
    is_everyday = name.lower() in _EVERYDAY_WORDS
    if label["colon"]:  # It may be a sentence, as in `Unexpected token: comma`.
        ends_line = text[end : end + 1] in ("", "\r", "\n")
        is_hidden = distinct and (bool(re.search(r"\d", value)) or (ends_line and not is_everyday))
    elif value.isdecimal() or name.lower() in ("key", "keys"):  # As in `max_tokens=128` or `key=name`.
        is_hidden = distinct
    else:
        is_hidden = True
    return _Found(start, end, distinct) if is_hidden else None


def _may_be_secret(name: str, value: str) -> bool:
    if not mentions_secret(name) or re.search(_ONLY_REFERS, _words(name)):
        return False
    value = value.strip()
    return bool(value) and not re.fullmatch(_NEVER_SECRET, value) and not re.fullmatch(_LABEL_KEY, value)


def _is_password(name: str) -> bool:
    """`Pwd` is the word of connection strings, and `PWD` the shell's folder."""
    return name in ("Pwd", "pwd") or bool(re.search(_PASSWORD, _words(name)))


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|[-.]", "_", name.lstrip("-")).upper()


def _looks_random(word: str) -> bool:
    """Commit ids have one case, and long test names have few capitals and digits, so both stay."""
    upper, lower, digits = (sum(map(test, word)) for test in (str.isupper, str.islower, str.isdigit))
    return digits >= 2 and min(upper, lower) >= len(word) // 4
