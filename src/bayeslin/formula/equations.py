"""An equation's unknowns: which they are, which enter linearly, and how large they may be."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array
from bayeslin.formula.expressions import CALENDAR, against, check, evaluate
from bayeslin.formula.factors import term_makers
from bayeslin.formula.terms import ShapeTerm
from bayeslin.formula.tree import CONDITIONS, MistakeError, Node
from bayeslin.names import quoted

MOST_UNKNOWNS = 40
_ZERO, _ONE = Node("number", 0.0), Node("number", 1.0)
_KEEP_SIZE = {"I": 1.0, "abs": 1.0, "sqrt": 0.5}


def equation_term(node: Node, columns: Collection[str], own: Collection[str]) -> ShapeTerm:
    """The right side of an equation, in a table that has these columns."""
    marked = _marked(node.parts[0], columns)
    by = (each.parts for each in marked.walk() if each.kind == "by")
    varying = dict.fromkeys((unknown.value, column.value) for unknown, column in by)
    expression = check(_unindexed(marked), own, term_makers())
    for name, column in varying:
        spelling = f"{quoted(name)}[{quoted(column)}]"
        uses = sum(n.kind == "unknown" and n.value == name for n in marked.walk())
        indexed_uses = sum(n.kind == "by" and n.text == spelling for n in marked.walk())
        if uses != indexed_uses:
            raise MistakeError(node.at, f"Write {name}[{column}] wherever {name} appears.")
    if not (unknowns := unknowns_in(expression)):
        raise MistakeError(
            node.at, "Every name here is a column, so nothing is unknown. For terms, write ~."
        )
    if not expression.columns:
        raise MistakeError(node.at, "No name here is a column. Check their spelling.")
    if len(unknowns) > MOST_UNKNOWNS:
        raise MistakeError(node.at, f"An equation takes up to {MOST_UNKNOWNS} unknowns. Use fewer.")
    return ShapeTerm(node, expression, unknowns, varying=tuple(varying))


def _unindexed(node: Node) -> Node:
    return node.parts[0] if node.kind == "by" else node.mapped(_unindexed)


def _marked(node: Node, columns: Collection[str]) -> Node:
    """The expression, with each name that is not a column made an unknown, or the constant pi."""
    if node.kind == "index":
        raise MistakeError(node.at, "An equation takes plain columns, and no matrix. Name each.")
    if node.kind == "call" and node.value in CALENDAR:
        raise MistakeError(node.at, f"An equation takes no {node.value}(). Make it a column.")
    if node.kind == "by" and [part.value in columns for part in node.parts] != [False, True]:
        raise MistakeError(node.at, "Write an unknown and then a column, as in top[site].")
    if (asked := against(node)) and (asked.is_ordered or asked.name not in columns):
        raise MistakeError(node.at, 'Compare a column with a level, as in site == "north".')
    if node.kind != "name" or node.value in columns:
        return node.mapped(lambda part: _marked(part, columns))
    if node.value == "pi":
        return replace(node, kind="constant")
    for column in (column for column in columns if _nearly(node.value, column)):
        raise MistakeError(
            node.at,
            f"There is no column {node.value!r}, but there is {column!r}. Write that, or if it is "
            "an unknown, give it a name that is less alike.",
        )
    return replace(node, kind="unknown")


def _nearly(name: str, column: str) -> bool:
    """Whether they differ only in case, or the name is long and one edit from the column."""
    name, column = name.lower(), column.lower()
    if name == column or len(name) < 4:
        return name == column
    same = next(
        (i for i, pair in enumerate(zip(name, column, strict=False)) if len(set(pair)) > 1), None
    )
    if same is None:
        return abs(len(name) - len(column)) == 1
    one, other = name[same:], column[same:]
    swapped = one[1::-1] + one[2:]
    return other in (swapped, one[1:]) or other[1:] in (one, one[1:])


def as_unknowns(node: Node) -> Node:
    """The expression with every name taken for an unknown."""
    return replace(node, kind="unknown") if node.kind == "name" else node.mapped(as_unknowns)


def unknowns_in(node: Node) -> tuple[str, ...]:
    """In the order in which they first appear."""
    return tuple(dict.fromkeys(each.value for each in node.walk() if each.kind == "unknown"))


def angles(node: Node) -> list[Node]:
    """The argument of each sine, cosine and tangent."""
    return [
        n.parts[0] for n in node.walk() if n.kind == "call" and n.value in ("sin", "cos", "tan")
    ]


def cycling(node: Node) -> set[str]:
    """The unknowns that multiply or divide a column within a sine, a cosine or a tangent."""
    products = (
        n for angle in angles(node) for n in angle.walk() if n.kind == "product" and n.columns
    )
    factors = (part for product in products for part in product.parts if not part.columns)
    return {name for factor in factors for name in unknowns_in(factor)}


def linear_form(node: Node, held: Collection[str]) -> dict[str | None, Node]:
    """The expression as f₀ + Σ aⱼ·fⱼ, for as many unknowns aⱼ as enter linearly together.

    The result has each fⱼ under the name of its aⱼ, and any f₀ under None. No f depends on an a,
    and no unknown that is `held` is an a.
    """
    names = [name for name in unknowns_in(node) if name not in held]
    found: dict[str | None, Node] = {None: node}
    for order in names, names[::-1]:
        linear: set[str] = set()
        for name in order:
            if (form := _linear_in(node, linear | {name})) is not None:
                linear.add(name)
                found = form if len(linear) > len(found.keys() - {None}) else found
    return found


def _linear_in(node: Node, names: set[str]) -> dict[str | None, Node] | None:
    """The `linear_form` in exactly these unknowns; None if it is not linear in them."""
    if names.isdisjoint(unknowns_in(node)):
        return {None: node}
    if node.kind == "unknown":
        return {node.value: _ONE}
    forms = [form for part in node.parts if (form := _linear_in(part, names)) is not None]
    if len(forms) < len(node.parts) or node.kind not in ("sum", "negate", "product"):
        return None
    if node.kind == "product":
        index, *others = (i for i, form in enumerate(forms) if form.keys() != {None})
        if others or (index and node.value[index - 1] == "/"):
            return None
        before, after = node.parts[:index], node.parts[index + 1 :]
        return {k: _product(node.value, *before, part, *after) for k, part in forms[index].items()}
    found: dict[str | None, Node] = {}
    for sign, form in zip("-" if node.kind == "negate" else ("+", *node.value), forms, strict=True):
        for name, part in form.items():
            alone = part if sign == "+" else Node("negate", None, (part,))
            found[name] = Node("sum", (sign,), (found[name], part)) if name in found else alone
    return found


def _product(signs: tuple[str, ...], *parts: Node) -> Node:
    if parts[0] == _ONE and signs[0] == "*":
        signs, parts = signs[1:], parts[1:]
    return Node("product", signs, parts) if signs else parts[0]


def natural_sizes(node: Node, columns: Mapping[str, float], whole: float) -> dict[str, float]:
    """Each unknown's, if the parts of a sum are alike in size and a function's argument is one.

    The columns and the `whole` expression have the sizes given. The logs are solved for by least
    squares, which is dimensional analysis wherever the equation has dimensions.
    """
    names = unknowns_in(node)
    equations: list[Array] = []
    axes = np.eye(len(names) + 1)  # a log size is a sum of the unknowns' and of a constant

    def of(node: Node) -> Array:
        if node.kind == "unknown":
            return axes[names.index(node.value)]
        if node.kind in CONDITIONS:
            return 0 * axes[-1]
        if not node.parts:
            if node.kind == "first":
                return axes[-1] * np.nan
            size = columns[node.value] if node.kind == "name" else evaluate(node, float, {})
            return axes[-1] * math.log(size or 1.0)
        first, *rest = each = list(map(of, node.parts))
        if node.kind == "product":
            return np.array([1, *(-1 if sign == "/" else 1 for sign in node.value)]) @ each
        if node.kind == "sum" or node.value in ("max", "min"):
            sized = [own for own, part in zip(each, node.parts, strict=True) if part != _ZERO]
            first = sized[0] if sized else first
            equations.extend(other - first for other in sized[1:])
        elif node.kind == "power":
            if (exponent := _number(node.parts[1])) is not None:
                return first * exponent
            equations.append(rest[0])
        elif node.kind == "call":
            if node.value == "voigt":
                equations.extend([rest[0] - first, rest[1]])
                return -first
            if node.value in _KEEP_SIZE:
                return first * _KEEP_SIZE[node.value]
            equations.extend(one * (1 if len(each) == 1 else 0.01) for one in each)
            return 0 * first
        return first

    equations.append(of(node) - axes[-1] * math.log(whole))
    table = np.array([each for each in equations if np.isfinite(each).all()])
    logs = np.linalg.lstsq(table[:, :-1], -table[:, -1])[0]
    return dict(zip(names, np.exp(np.clip(logs, -300, 300)).tolist(), strict=True))


def _number(node: Node) -> float | None:
    if node.kind == "negate":
        inner = _number(node.parts[0])
        return None if inner is None else -inner
    return node.value if node.kind == "number" else None


def with_values(node: Node, values: Mapping[str, float]) -> Node:
    """The expression with numbers for its unknowns, and for the first value of a variable."""
    if node.kind not in ("unknown", "first"):
        return node.mapped(lambda part: with_values(part, values))
    value = values[node.value if node.kind == "unknown" else f"first {node.value}"]
    size = Node("number", abs(value))
    return size if value >= 0 else Node("negate", None, (size,))
