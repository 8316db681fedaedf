"""A container's ports and probes, as the kubelet reads them."""

from typing import NamedTuple

from steadyci.kwok.kube.objects import Object, as_mapping, mappings_in

STARTUP, LIVENESS, READINESS = "startupProbe", "livenessProbe", "readinessProbe"


class NetworkProbe(NamedTuple):
    """A probe that connects to the pod. `number` is None if `port` is a name that the container lacks."""

    field: str
    port: object
    number: int | None
    settings: Object

    @property
    def patience(self) -> int:
        """Return the most seconds after which it gives up on a port that stays closed."""
        delay = self._setting("initialDelaySeconds", 0)
        return delay + self._setting("failureThreshold", 3) * self._setting("periodSeconds", 10)

    def _setting(self, name: str, default: int) -> int:
        value = self.settings.get(name)
        return value if isinstance(value, int) and value else default


def probes(container: Object) -> list[NetworkProbe]:
    found = []
    for field in (STARTUP, LIVENESS, READINESS):
        settings = as_mapping(container.get(field))
        request = as_mapping(settings.get("httpGet") or settings.get("tcpSocket"))
        port = request.get("port")
        if port and not request.get("host"):
            found.append(NetworkProbe(field, port, number_of(port, container), settings))
    return found


def number_of(port: object, container: Object) -> int | None:
    """`port` is a number, or the name of one of the container's ports."""
    if isinstance(port, int):
        return port
    for declared in mappings_in(container.get("ports")):
        if declared.get("name") == port and isinstance(declared.get("containerPort"), int):
            return int(declared["containerPort"])
    return None


def names(container: Object, protocol: object = None) -> list[str]:
    """Return the names of its ports, or of those with this protocol."""
    found = []
    for declared in mappings_in(container.get("ports")):
        if declared.get("name") and protocol in (None, protocol_of(declared)):
            found.append(str(declared["name"]))
    return found


def protocol_of(port: Object) -> object:
    return port.get("protocol") or "TCP"
