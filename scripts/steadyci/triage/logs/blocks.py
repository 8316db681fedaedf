"""A piece of a log, in a form that is quick to search."""

import functools

_LOWER_CASE = bytes(range(256)).lower()


class Block:
    """`data` holds whole lines. A huge log repeats them with other numbers, so searches skip repeats."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    @functools.cached_property
    def forms(self) -> list[bytes]:
        """Each line in lower case, and without its digits."""
        forms = self.data.translate(_LOWER_CASE, b"0123456789").split(b"\n")
        forms.pop()  # Nothing follows the last line's end.
        return forms

    @functools.cached_property
    def distinct(self) -> bytes:
        """Each of the forms once, as lines in no order."""
        return b"\n".join(set(self.forms)) + b"\n"
