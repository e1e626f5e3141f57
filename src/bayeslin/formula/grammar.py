"""Formula text becomes a syntax tree."""

import math
import re
from functools import cache
from typing import Any

from bayeslin.errors import InputError
from bayeslin.formula.tree import CONDITIONS, MistakeError, Node
from bayeslin.names import NAME

MAX_LENGTH = 100_000
MAX_DEPTH = 40
_SIGNS = {"power": "^", "either": "or", "both": "and"}

_GRAMMAR = rf"""
    start: sum "~" sum | sum "=" sum -> equation
    ?barred: either (BAR either)*
    ?either: both (OR both)*
    ?both: denied (AND denied)*
    ?denied: compare | NOT denied -> denial
    ?compare: sum (RELATION sum)?
    ?sum: product ((PLUS | MINUS) product)*
    ?product: colon ((STAR | SLASH) colon)*
    ?colon: signed (COLON signed)*
    ?signed: power | MINUS signed -> negate | "+" signed
    ?power: atom (POWER signed)?
    ?atom: NUMBER -> number | STRING -> string | DOT -> dot | column
        | call | column "[" NUMBER "]" -> index | call "[" NUMBER "]" -> index
        | column "[" column "]" -> by
        | "(" barred ")" | "(" sum "," sum ")" -> pair
    call: NAME "(" (argument ("," argument)*)? ")"
    column: NAME | QUOTED
    ?argument: barred | NAME "=" sum -> keyword

    PLUS: "+"
    MINUS: "-"
    STAR: "*"
    SLASH: "/"
    COLON: ":"
    DOT: "."
    BAR: "||" | "|"
    OR: /or\b/
    AND: /and\b|&&?/
    NOT: "!"
    RELATION.2: /[<>]=?|[=!]=/
    POWER.2: "^" | "**"
    NAME: /{NAME}/
    QUOTED: /`[^`]+`/
    STRING: /"[^"]*"|'[^'"]*'/
    NUMBER.2: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
    %ignore /\s+/
"""


def _node(kind: str, value: Any, parts: Any, at: int) -> Node:
    node = Node(kind, value, tuple(parts), at)
    if node.depth > MAX_DEPTH:
        raise MistakeError(at, f"The formula is nested more than {MAX_DEPTH} deep. Simplify it.")
    return node


class _Builder:
    """Lark calls these as it reduces each rule, so parsing needs no recursion."""

    def __default__(self, rule: str, items: list[Any], meta: Any) -> Any:
        kind = str(rule)
        if kind.startswith("_"):
            from lark import Tree

            return Tree(rule, items)
        if kind in ("start", "pair", "by"):
            return _node(kind, None, items, items[0].at)
        signs = tuple(_SIGNS.get(kind, str(sign)) for sign in items[1::2])
        return _node(kind, signs, items[::2], items[1].start_pos)

    def equation(self, items: list[Any]) -> Node:
        return Node("start", None, (items[0], _node("equation", None, items[1:], items[1].at)))

    def number(self, items: list[Any]) -> Node:
        if not math.isfinite(float(items[0])):
            raise MistakeError(items[0].start_pos, "This number is too large.")
        return Node("number", float(items[0]), at=items[0].start_pos)

    def string(self, items: list[Any]) -> Node:
        return Node("string", items[0][1:-1], at=items[0].start_pos)

    def dot(self, items: list[Any]) -> Node:
        return Node("dot", at=items[0].start_pos)

    def column(self, items: list[Any]) -> Node:
        return Node("name", items[0].strip("`"), at=items[0].start_pos)

    def index(self, items: list[Any]) -> Node:
        if not items[1].isdigit() or len(items[1]) > 9:
            raise MistakeError(items[1].start_pos, "A matrix's columns are numbered 0, 1, 2, ...")
        return _node("index", int(items[1]), items[:1], items[0].at)

    def barred(self, items: list[Any]) -> Node:
        """Between conditions a bar means "or", and otherwise it gives effects by group."""
        if all(part.kind in CONDITIONS for part in items[::2]):
            return _node("either", ("or",) * (len(items) // 2), items[::2], items[1].start_pos)
        if len(items) > 3:
            raise MistakeError(items[3].start_pos, "Write one bar, as in (1 + x | g).")
        return _node("bar", str(items[1]), items[::2], items[0].at)

    def denial(self, items: list[Any]) -> Node:
        return _node("not", None, items[1:], items[0].start_pos)

    def negate(self, items: list[Any]) -> Node:
        return _node("negate", None, items[1:], items[0].start_pos)

    def call(self, items: list[Any]) -> Node:
        return _node("call", str(items[0]), items[1:], items[0].start_pos)

    def keyword(self, items: list[Any]) -> Node:
        return _node("keyword", str(items[0]), items[1:], items[0].start_pos)


@cache
def _parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", transformer=_Builder())


def parse(text: str) -> tuple[Node, Node]:
    """The left and right sides of a formula."""
    from lark import UnexpectedInput

    if len(text) > MAX_LENGTH:
        raise InputError(
            f"The formula has {len(text):,} characters and the limit is {MAX_LENGTH:,}. "
            "Write . for all other columns, or pass them as one matrix."
        )
    try:
        left, right = _parser().parse(text).parts
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        at = len(text) if ended else error.pos_in_stream or 0
        raise MistakeError(at, _advice(text, ended)).within(text) from None
    except MistakeError as mistake:
        raise mistake.within(text) from None
    return left, right


def _advice(text: str, ended: bool) -> str:
    if "~" not in text and "=" not in text:
        return (
            'A formula needs a ~ between the response and the terms, as in "y ~ x"; or an =, as '
            'in "y = a*exp(-k*x)".'
        )
    if re.search("[<>]|[=!]=", text) and not ended:
        return (
            "The formula cannot be read from here. Compare two things at a time, within I(), as "
            "in I(x > 1 and x < 3); and put `backticks` round a name that has spaces or symbols."
        )
    if ended:
        return "The formula ends too soon. Add the missing term or closing bracket."
    return (
        "The formula cannot be read from here. Join terms with +, and put `backticks` "
        "round a column name that has spaces or symbols."
    )
