"""HTTP with verified TLS, a total timeout, a size cap, and each fault classified once."""

import json
import ssl
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit

import requests

from steadyci import __version__
from steadyci.core.clock import Clock
from steadyci.core.errors import Dependency, Failed, Refused, Transient
from steadyci.core.files import MEGABYTE
from steadyci.core.text import format_duration, one_line, shorten

MAX_REDIRECTS = 5
_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
# By name, because urllib3 is requests' dependency and not ours.
_BEFORE_SENDING = {"NewConnectionError", "ConnectTimeoutError", "SSLCertVerificationError"}


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]  # Keys match in any case.
    body: bytes
    url: str


class WebOrigin(NamedTuple):
    scheme: str
    host: str
    port: int


def origin(url: str) -> WebOrigin:
    """Raise ValueError for what is not a web address."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or "\\" in parts.netloc:
        raise ValueError("expected an address that starts with https://")
    usual_port = 443 if parts.scheme == "https" else 80
    return WebOrigin(parts.scheme, parts.hostname, parts.port or usual_port)


def address(env: Mapping[str, str], variable: str, default: str) -> str:
    """Return a service's base address, from the environment."""
    url = env.get(variable, "").strip().rstrip("/") or default
    try:
        origin(url)
    except ValueError as error:
        raise Failed(f"{variable} is not usable: {error}. Correct it or unset it.") from None
    return url


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        return None  # Otherwise requests reads a redirect's body with no cap.


class Http:
    """One service. `token` is sent to the origin of `base` and nowhere else.

    `name` is how messages speak of the service. `ca` and `client_cert` are paths of PEM files.
    `direct` ignores the proxy variables, for a service on this machine.
    """

    def __init__(
        self,
        base: str,
        name: str,
        dependency: Dependency,
        *,
        env: Mapping[str, str],
        clock: Clock,
        timeout: float,
        token: str = "",
        headers: Mapping[str, str] | None = None,
        ca: str = "",
        client_cert: tuple[str, str] | None = None,
        direct: bool = False,
    ) -> None:
        self.base = base
        self.name = name
        self.dependency = dependency
        self.timeout = timeout
        self._clock = clock
        self._token = token
        self._ca = ca or next((env[name] for name in _CA_VARIABLES if env.get(name)), "")
        self._session = _Session()
        self._session.cert = client_cert
        self._session.trust_env = not direct
        self._session.headers.update({"User-Agent": f"steadyci/{__version__}", **(headers or {})})

    def json(self, method: str, path: str, **options: Any) -> Any:
        """Return the parsed body of a successful reply. The options are `send`'s."""
        return self.parse(self.check(self.send(method, path, **options)))

    def send(
        self,
        method: str,
        path: str,
        *,
        body: object = None,
        params: Mapping[str, str | int] | None = None,
        headers: Mapping[str, str] | None = None,
        limit: int = 32 * MEGABYTE,
        timeout: float | None = None,
        follow: bool = True,
        sink: Callable[[bytes], None] | None = None,
    ) -> Reply:
        """Send one request, and return its reply of any status. `path` may be a whole address.

        Without `follow`, a redirect is returned. `sink` takes the body of a 200 in pieces, with no limit.
        """
        url = self.base + path if path[:1] in ("", "/") else path
        content = {"data": body} if isinstance(body, bytes) else {"json": body}
        options = {**content, "params": params, "headers": headers, "sink": sink}
        for _ in range(MAX_REDIRECTS + 1):
            self._check_target(url)
            reply = self._within(timeout or self.timeout, method, url, limit, options)
            follows = reply.status in ((301, 302, 303, 307, 308) if method == "GET" else (307, 308))
            if not (follow and follows) or "Location" not in reply.headers:
                return reply
            try:
                url, options["params"] = urljoin(reply.url, reply.headers["Location"]), None
            except ValueError:
                raise self.transient("redirected to an unreadable address") from None
        raise self.transient(f"redirected more than {MAX_REDIRECTS} times")

    def check(self, reply: Reply) -> Reply:
        """Raise `Transient` or `Refused` unless the status is 2xx."""
        if 200 <= reply.status < 300:
            return reply
        detail = shorten(_explanation(reply.body).replace(self._token or "***", "***"), 1000)
        said = f"answered HTTP {reply.status}" + (f" ({detail})" if detail else "")
        if reply.status in (408, 429) or reply.status >= 500:
            raise self.transient(said, status=reply.status, retry_after=self.retry_after(reply))
        raise Refused(f"{self.name} {said}.", status=reply.status, detail=detail)

    def parse(self, reply: Reply) -> Any:
        try:
            return json.loads(reply.body)
        except (ValueError, RecursionError):
            raise self.transient("sent a reply that is not valid JSON") from None

    def transient(self, what: str, **details: Any) -> Transient:
        """`what` continues a sentence that starts with the service's name."""
        return Transient(self.dependency, f"{self.name} {what}", **details)

    def retry_after(self, reply: Reply) -> float | None:
        value = reply.headers.get("Retry-After", "").strip()
        try:
            if value.isdecimal():
                return float(value)
            return max(0.0, parsedate_to_datetime(value).timestamp() - self._clock.now())
        except (ValueError, OverflowError):
            return None

    def _check_target(self, url: str) -> None:
        try:
            target, home = origin(url), origin(self.base)
        except ValueError:
            raise self.transient("pointed to an unreadable address") from None
        private = bool(self._token or self._session.cert)
        drops_tls = home.scheme == "https" and target.scheme == "http"
        if target != home and (private or drops_tls):
            why = "A credential never goes to another host" if private else "That would drop TLS"
            raise Failed(
                f"{self.name} pointed to {target.scheme}://{target.host}:{target.port}. {why}; "
                "if the service has moved, set its new address."
            )

    def _within(self, timeout: float, method: str, url: str, limit: int, options: dict[str, Any]) -> Reply:
        # requests' timeout covers one read, not a name lookup or a reply that drips; a thread covers all.
        # See https://requests.readthedocs.io/en/latest/user/quickstart/#timeouts.
        result: Future[Reply] = Future()

        def work() -> None:
            try:
                result.set_result(self._exchange(timeout, method, url, limit, options))
            except Exception as error:
                result.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        if not wait([result], timeout).done:
            raise self.transient(f"did not answer within {format_duration(timeout)}")
        return result.result()

    def _exchange(self, timeout: float, method: str, url: str, limit: int, options: dict[str, Any]) -> Reply:
        options = dict(options)
        sink = options.pop("sink")
        try:
            with self._session.request(
                method,
                url,
                auth=self._authorize,  # This also keeps ~/.netrc from replacing the token.
                verify=self._ca or True,
                timeout=timeout,
                allow_redirects=False,
                stream=True,
                **options,
            ) as response:
                body = bytearray()
                for chunk in response.iter_content(64 * 1024):
                    if sink and response.status_code == 200:
                        sink(chunk)
                    else:
                        body.extend(chunk)
                    if len(body) > limit:
                        raise self.transient(f"sent a reply of over {limit / MEGABYTE:g} MB")
                # urllib3 1, as on Ubuntu 22.04, does not check this:
                # https://github.com/psf/requests/issues/4956
                if response.raw.length_remaining:
                    raise self.transient("cut the connection in the middle of its reply")
                return Reply(response.status_code, response.headers, bytes(body), response.url)
        except requests.RequestException as error:
            causes = list(_causes(error))
            sent = not any(type(cause).__name__ in _BEFORE_SENDING for cause in causes)
            raise self.transient(_trouble(causes, timeout), sent=sent) from None
        except OSError as error:
            raise Failed(f"Cannot set up TLS for {self.name}: {error}. Correct that path.") from None

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _trouble(causes: list[BaseException], timeout: float) -> str:
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"showed a TLS certificate that does not verify ({cause.verify_message.rstrip('.')})"
    if any(isinstance(cause, (requests.Timeout, TimeoutError)) for cause in causes):
        return f"did not answer within {format_duration(timeout)}"
    # Only the system's words: an exception's own text can quote the reply.
    detail = getattr(causes[-1], "strerror", None) or type(causes[-1]).__name__
    return f"could not be reached, or cut the connection ({detail})"


def _explanation(body: bytes) -> str:
    """Return only the fields that are meant for people, because a reply may hold passwords."""
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        return ""
    if not isinstance(parsed, dict):
        return ""
    sources = [parsed]
    if isinstance(errors := parsed.get("errors"), list):
        sources += [error for error in errors if isinstance(error, dict)]
    words = []
    for source in sources:
        for value in (source.get("code"), source.get("message") or source.get("type")):
            if isinstance(value, str) and value:
                words.append(value)
    return one_line(": ".join(dict.fromkeys(words)))
