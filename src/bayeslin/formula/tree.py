"""The syntax tree of a formula, and its way back to text."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from bayeslin.caching import cached_property
from bayeslin.errors import InputError
from bayeslin.names import quoted

CONDITIONS = ("either", "both", "not", "compare")
_ORDER = (*CONDITIONS, "sum", "product", "colon", "negate", "power")
_BINDING = {kind: index for index, kind in enumerate(_ORDER)}


@dataclass(frozen=True)
class Node:
    """One operation on `parts`.

    `value` is the number, name or string of a leaf, the name of a call or keyword, the position
    of an index, or the operators between the parts of a chain. `at` is the offset in the text.
    """

    kind: str
    value: Any = None
    parts: tuple["Node", ...] = ()
    at: int = field(default=0, compare=False)

    @cached_property
    def depth(self) -> int:
        """Levels of nesting, this one included."""
        return 1 + max((part.depth for part in self.parts), default=0)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns that this reads."""
        if self.kind == "name":
            return (self.value,)
        return tuple(dict.fromkeys(name for part in self.parts for name in part.columns))

    @cached_property
    def text(self) -> str:
        """The standard spelling, which parses back to this node."""
        if self.kind in _BINDING:
            return self._operation()
        inner = ", ".join(part.text for part in self.parts)
        if self.kind in ("name", "unknown", "first", "constant"):
            return quoted(self.value)
        if self.kind == "number":
            return repr(self.value).removesuffix(".0")
        if self.kind == "by":
            return f"{self.parts[0].text}[{self.parts[1].text}]"
        if self.kind == "bar":
            return f"({self.parts[0].text} {self.value} {self.parts[1].text})"
        return {
            "string": f"'{self.value}'" if '"' in str(self.value) else f'"{self.value}"',
            "dot": ".",
            "equation": inner,
            "index": f"{inner}[{self.value}]",
            "call": f"{self.value}({inner})",
            "keyword": f"{self.value}={inner}",
            "pair": f"({inner})",
        }[self.kind]

    @property
    def label(self) -> str:
        """The spelling for people: a column's name goes without backticks."""
        return str(self.value) if self.kind == "name" else self.text

    @property
    def signed_parts(self) -> list[tuple[str, "Node"]]:
        """The parts of a sum, each with its "+" or "-". Any other node is a sum of one."""
        if self.kind != "sum":
            return [("+", self)]
        return list(zip(("+", *self.value), self.parts, strict=True))

    def mapped(self, change: Callable[["Node"], "Node"]) -> "Node":
        """With each of its parts changed."""
        return replace(self, parts=tuple(map(change, self.parts)))

    def walk(self) -> Iterator["Node"]:
        """This node, and then all those within it."""
        yield self
        for part in self.parts:
            yield from part.walk()

    def _operation(self) -> str:
        binding = _BINDING["compare" if self.kind == "not" else self.kind]
        first, *rest = (
            f"({part.text})" if _BINDING.get(part.kind, len(_ORDER)) <= binding else part.text
            for part in self.parts
        )
        if self.kind in ("negate", "not"):
            return ("!" if self.kind == "not" else "-") + first
        signs = [f" {sign} " if binding <= _BINDING["sum"] else sign for sign in self.value]
        return first + "".join(sign + part for sign, part in zip(signs, rest, strict=True))


def after_intercept(signed_parts: list[tuple[str, Node]], at: int) -> Node:
    """The sum 1 ± part ± part ..., which is a right side even if there are no parts."""
    signs = tuple(sign for sign, _ in signed_parts)
    return Node("sum", signs, (Node("number", 1.0), *(part for _, part in signed_parts)), at)


class MistakeError(Exception):
    """A fault at one place in a formula, raised where the whole text is not at hand."""

    def __init__(self, at: int, message: str) -> None:
        super().__init__(message)
        self.at = at

    def within(self, text: str) -> InputError:
        """The error to show, with a caret under the place."""
        start = max(0, self.at - 50)
        shown = re.sub(r"\s", " ", text[start : self.at + 40])
        return InputError(f"{self}\n    {shown}\n    {' ' * (self.at - start)}^")
