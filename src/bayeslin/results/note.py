"""Something that the user should know."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    """`kind` is a fixed word for programs to test, and `text` says it to people."""

    kind: str
    text: str
    rows: tuple[int, ...] = ()  # the positions, from 0, of any rows that it names

    def __str__(self) -> str:
        return self.text
