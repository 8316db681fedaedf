"""The unit that is planned, tested and counted."""

from typing import NamedTuple


class Pair(NamedTuple):
    """`case` is a recipe's name, or that of hardware or a cluster. It may end in a values file's label."""

    case: str
    deployer: str

    def as_json(self) -> dict[str, str]:
        """Stored files and outputs call every case a recipe."""
        return {"recipe": self.case, "deployer": self.deployer}
