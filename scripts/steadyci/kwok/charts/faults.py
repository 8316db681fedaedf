"""What can be wrong with one render of a chart."""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple


class Flaw(Enum):
    """Each value names the kind in a short list."""

    INVALID_YAML = "invalid YAML"
    UNKNOWN_FIELD = "an unknown field"
    WRONG_TYPE = "a wrong type"
    NOT_SERVED = "a kind that is not served"

    TEMPLATE_ERROR = "a template error"
    ENDLESS = "a render that does not end"
    NULL = "a null"
    ENTRY_TWICE = "an entry given twice"
    KEY_TWICE = "a key written twice"
    POD_TEMPLATE = "a faulty pod template"  # In a custom resource whose definition we lack.
    BROKEN_LINK = "a port, selector or reference that leads nowhere"
    ABSENT = "a missing object"

    REFUSED = "a refusal"  # By `required` or `fail`. This and the next are the chart's right.
    REFUSED_BY_SCHEMA = "a refusal by the schema"


# The template itself is wrong, whatever else the values hold.
DECISIVE = frozenset({Flaw.INVALID_YAML, Flaw.UNKNOWN_FIELD, Flaw.WRONG_TYPE, Flaw.NOT_SERVED})
REFUSALS = frozenset({Flaw.REFUSED, Flaw.REFUSED_BY_SCHEMA})


@dataclass(frozen=True)
class RenderFault:
    """Its kind, its template and its `place` identify it, since Helm's and the server's words may vary.

    `sentence` continues the template's name. `key` is the field or the key at fault, where there is one.
    """

    flaw: Flaw
    template: str
    place: str = ""
    sentence: str = field(default="", compare=False)
    key: str = field(default="", compare=False)
    is_in_custom_kind: bool = field(default=False, compare=False)
    is_in_later_hook: bool = field(default=False, compare=False)  # An install does not run it.


class RenderOutcome(NamedTuple):
    """Where Helm gave no objects, its one fault hides any others."""

    faults: tuple[RenderFault, ...]
    has_objects: bool
