"""Terms whose shape is learned, each written out as an equation in what people quote."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from bayeslin.errors import unknown
from bayeslin.formula.equations import linear_form, unknowns_in
from bayeslin.formula.factors import constant_of, variable, whole_number
from bayeslin.formula.grammar import parse
from bayeslin.formula.terms import ShapeTerm, as_category
from bayeslin.formula.tree import MistakeError, Node, after_intercept

MOST_ALIKE = 8
_TURN = "2*pi*(x - first)/period"
_HINGE = "max(x - {0}, 0)"


class Kind(NamedTuple):
    """The `text` of one, in x, its least value `first`, and unknowns; some of those have `roles`.

    If it is `counted` there may be several. `linear` is the same curve with other meanings for the
    unknowns in the roles "radius" and "angle", in which it is linear.
    """

    text: str
    roles: Mapping[str, str]
    counted: bool = True
    linear: str | None = None


_PEAK = {"centre": "place", "width": "width", "lorentzian": "share"}
PEAKS = {  # the width is the full one at half the height
    "gaussian": "area*exp((x - centre)^2*(-4*log(2)/width^2))*(sqrt(4*log(2)/pi)/width)",
    "lorentzian": "area/((x - centre)^2 + width^2/4)*(width/2/pi)",
    "voigt": "area*voigt(x - centre, width, lorentzian)",
}
SHAPES = {
    "decay": Kind("size*exp(-log(2)*(x - first)/`half-life`)", {"half-life": "scale"}),
    "peak": Kind(PEAKS["gaussian"], _PEAK),
    "sinusoid": Kind(
        f"amplitude*cos({_TURN} - phase)",
        {"period": "period", "amplitude": "radius", "phase": "angle"},
        linear=f"amplitude*cos({_TURN}) + phase*sin({_TURN})",
    ),
    "hinge": Kind("", {"break": "corner"}),
    "step": Kind("jump*(x > at)", {"at": "gap"}),
    "logistic": Kind("rise/(1 + exp((middle - x)/width))", {"width": "scale"}, counted=False),
    "saturation": Kind("top*x/(half + x)", {"half": "scale"}, counted=False),
    "power": Kind("size*x^exponent", {}, counted=False),
}


def is_shaped(node: Node, own: Collection[str]) -> bool:
    """Whether the node calls one of `SHAPES`. A function of the user's own wins."""
    return node.kind == "call" and node.value in SHAPES and node.value not in own


def apart(right: Node, own: Collection[str]) -> tuple[Node, tuple[ShapeTerm, ...]]:
    """A right side without its shaped terms, and those."""
    if not any(is_shaped(node, own) for node in right.walk()):
        return right, ()
    rest = []
    shapes: list[ShapeTerm] = []
    for sign, part in right.signed_parts:
        if sign == "+" and is_shaped(part, own):
            shapes += filter(None, [_term(part, own)])
        elif sign == "+" and (pair := _beside_a_category(part, own)):
            call, category = pair
            shapes += filter(None, [_sized_by(call, category, own)])
            if part.kind == "product":  # g*peak(x) has the main effect of g too
                rest.append((sign, category))
        else:
            rest.append((sign, part))
    for index, shape in enumerate(shapes):
        if set(shape.unknowns) & {name for other in shapes[:index] for name in other.unknowns}:
            raise MistakeError(
                shape.source.at, "This term is here twice. For several, give a count: peak(x, 2)."
            )
    return after_intercept(rest, right.at), tuple(shapes)


def _beside_a_category(node: Node, own: Collection[str]) -> tuple[Node, Node] | None:
    """The shaped term and the category of g:peak(x) or g*peak(x)."""
    if node.kind not in ("colon", "product") or node.value not in ((":",), ("*",)):
        return None
    category, call = sorted(node.parts, key=lambda part: is_shaped(part, own))
    column = _column_of(category)
    if not is_shaped(call, own) or not column:
        return None
    return call, replace(as_category(column), at=category.at)


def _column_of(node: Node) -> str | None:
    inner = node.parts[0] if node.value in ("C", "factor") and len(node.parts) == 1 else node
    return inner.value if inner.kind == "name" else None


def _sized_by(call: Node, category: Node, own: Collection[str]) -> ShapeTerm | None:
    """One shape, whose linear unknowns are each level's own."""
    if (term := _term(call, own)) is None:
        return None
    if term.varying:
        raise MistakeError(call.at, "Give the category once: with by=, or beside the term.")
    sizes = linear_form(term.linear or term.expression, ())
    varying = tuple((name, category.columns[0]) for name in term.unknowns if name in sizes)
    source = Node("colon", (":",), (category.parts[0], call), call.at)
    return replace(term, source=source, varying=varying)


def _term(call: Node, own: Collection[str]) -> ShapeTerm | None:
    """The term for one call, such as peak(x, 2); None if its count is zero."""
    kind = SHAPES[call.value]
    keywords = {part.value: part.parts[0] for part in call.parts if part.kind == "keyword"}
    plain = [part for part in call.parts if part.kind != "keyword"]
    if len(plain) + len(keywords) < len(call.parts):
        raise MistakeError(call.at, f"{call.value}() is given an argument twice. Give it once.")
    if (by := keywords.pop("by", None)) and not _column_of(by):
        raise MistakeError(by.at, "by= takes the name of one column.")
    positional = ["x", "count"] if kind.counted else ["x"]
    allowed = {"form"} if call.value == "peak" else set()
    if not 0 < len(plain) <= len(positional) or not keywords.keys() <= allowed:
        usage = ", ".join([*positional, 'form="lorentzian"'] if allowed else positional)
        raise MistakeError(call.at, f"Write {call.value}({usage}), with by= if you like.")
    if keywords:
        if (form := constant_of(keywords["form"])) not in PEAKS:
            raise MistakeError(keywords["form"].at, unknown("form", form, PEAKS))
        kind = kind._replace(text=PEAKS[form])
    x = variable(plain[0], own)
    count = whole_number(plain[1], MOST_ALIKE, "The count") if len(plain) > 1 else 1
    if not count:
        return None
    roles: dict[str, str] = {}
    known = {"x": x, "first": Node("first", x.text), "pi": Node("constant", "pi")}

    def written(text: str, ending: str) -> Node:
        def named(name: str) -> Node:
            if name in known:
                return known[name]
            label = f"{call.value}({x.label})[{name}{ending}]"
            roles.setdefault(label, kind.roles.get(name.rstrip("0123456789"), ""))
            return Node("unknown", label)

        return _filled(parse(f"_ = {text}")[1].parts[0], named)

    endings = [str(number) for number in range(1, count + 1)] if count > 1 else [""]
    if call.value == "hinge":
        expression = linear = written(_segments(endings), "")
    else:
        expression, linear = (
            sum_of([written(text, ending) for ending in endings])
            for text in (kind.text, kind.linear or kind.text)
        )
    varying = tuple((name, str(_column_of(by))) for name in roles) if by else ()
    return ShapeTerm(
        call,
        expression,
        unknowns=tuple(roles),
        variable=x,
        roles=tuple(roles.values()),
        linear=linear,
        varying=varying,
    )


def _segments(endings: list[str]) -> str:
    """Straight pieces that meet at the breaks, and are zero at the first."""
    hinges = [_HINGE.format(f"break{ending}") for ending in endings]
    pieces = zip(
        [f"(x - break{endings[0]})", *hinges], [*(f" - {h}" for h in hinges), ""], strict=True
    )
    return " + ".join(f"slope{index}*({a}{b})" for index, (a, b) in enumerate(pieces, 1))


def _filled(node: Node, named: Callable[[str], Node]) -> Node:
    if node.kind == "name":
        return named(node.value)
    return node.mapped(lambda part: _filled(part, named))


def sum_of(nodes: list[Node]) -> Node:
    """The node for the sum of some nodes, which is 0 if there are none."""
    if len(nodes) < 2:
        return nodes[0] if nodes else Node("number", 0.0)
    return Node("sum", ("+",) * (len(nodes) - 1), tuple(nodes))


def summands(term: ShapeTerm) -> list[tuple[str, Node]]:
    """Each of a term's like parts, or each part of an equation's sum, with a name for it."""
    whole = term.expression
    call = next((node for node in term.source.walk() if node.kind == "call"), None)
    if whole.kind != "sum" or term.varying or (term.variable and call and call.value == "hinge"):
        return [(term.source.text, whole)]
    parts = [
        part if sign == "+" else Node("negate", None, (part,)) for sign, part in whole.signed_parts
    ]
    if term.variable is None or call is None:
        return [(part.text, part) for part in parts]
    return [(f"{call.value} {index}", part) for index, part in enumerate(parts, 1)]


def one_fewer(term: ShapeTerm) -> ShapeTerm | None:
    """The term without the last of its sines or steps, if it has several."""
    ending = term.unknowns[-1][-2:]
    has_several = ending[0].isdigit() and int(ending[0]) > 1
    if not (term.linear and has_several and {"period", "gap"} & set(term.roles)):
        return None
    roles = {n: r for n, r in zip(term.unknowns, term.roles, strict=True) if not n.endswith(ending)}

    def is_last(node: Node) -> bool:
        return bool(names := unknowns_in(node)) and roles.keys().isdisjoint(names)

    def pruned(node: Node) -> Node:
        if node.kind == "sum" and is_last(node.parts[-1]):
            return sum_of(list(node.parts[:-1]))
        return node.mapped(pruned)

    return replace(
        term,
        expression=pruned(term.expression),
        linear=pruned(term.linear),
        unknowns=tuple(roles),
        roles=tuple(roles.values()),
    )
