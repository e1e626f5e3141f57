"""Terms become blocks of columns, and each column gets a key."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations, combinations_with_replacement, product
from typing import Any, NamedTuple, TypeAlias

from bayeslin.errors import InputError
from bayeslin.formula.terms import Factor, Term
from bayeslin.formula.tree import Node
from bayeslin.model.terms import BASES

MAX_COLUMNS = 100_000
ABSORBING = (
    "Two large categories need no columns if they are in every candidate beside an intercept and "
    "in no other term, under the default prior and normal noise, with no group terms or bounds."
)

Shapes: TypeAlias = Mapping[str, tuple[str, ...] | int | None]


class Atom(NamedTuple):
    """One multiplicand of a column.

    With a positive `degree`, a polynomial of a variable (of its column `label`, for a matrix).
    With degree 0, the indicator of the level `label`. With degree -1, a basis function.
    """

    variable: str
    degree: int
    label: str = ""


Key: TypeAlias = tuple[Atom, ...]  # sorted; the empty key is the constant


@dataclass(frozen=True)
class FactorColumns:
    """The columns that one factor brings: `kind` is power, matrix, levels, group or a basis."""

    kind: str
    variable: str
    atoms: tuple[Atom, ...]
    names: tuple[str, ...] = field(compare=False)
    size: int = 1
    options: tuple[tuple[str, Any], ...] = ()


Block: TypeAlias = tuple[FactorColumns, ...]  # all products of one column from each part


def keys_of(block: Block) -> list[Key]:
    """The keys of a block's columns, the last part varying fastest."""
    if len(block) == 1:
        return [(atom,) for atom in block[0].atoms]
    return [tuple(sorted(atoms)) for atoms in product(*(part.atoms for part in block))]


def names_of(block: Block) -> list[str]:
    """The names of a block's coefficients."""
    return [":".join(names) or "Intercept" for names in product(*(part.names for part in block))]


def width_of(block: Block) -> int:
    """The number of columns in a block."""
    return math.prod(len(part.atoms) for part in block)


def check_width(width: int) -> None:
    """Refuse more columns than can be worked with."""
    if width > MAX_COLUMNS:
        raise InputError(
            f"The formula needs more than {MAX_COLUMNS:,} columns. Use smaller bases or fewer "
            f"interactions, and check for a column of identifiers among the categories. {ABSORBING}"
        )


def stem_of_levels(node: Node) -> str:
    """What the names of a category's coefficients begin with."""
    return node.parts[0].label if node.kind == "call" and node.value == "C" else node.label


def power(node: Node, degree: int) -> FactorColumns:
    """The part for a variable to a power."""
    bare = node.kind in ("name", "call", "index")
    name = node.label if degree == 1 else f"{node.label if bare else f'({node.text})'}^{degree}"
    return FactorColumns("power", node.text, (Atom(node.text, degree),), (name,), degree)


def blocks_of(term: Term, shapes: Shapes, nodes: Mapping[str, Node]) -> list[Block]:
    """A term's blocks, with every level of each category."""
    if term.grouping:
        return _group_blocks(term.factors[0], shapes, nodes)
    choices = [_pieces(factor, shapes) for factor in term.factors]
    check_width(math.prod(sum(map(width_of, pieces)) for pieces in choices))
    blocks = (sum(pieces, ()) for pieces in product(*choices))
    return [_collected(block, nodes) for block in blocks if width_of(block)]


def _collected(block: Block, nodes: Mapping[str, Node]) -> Block:
    """The block with powers of one variable multiplied together."""
    parts: dict[Any, FactorColumns] = {}
    for part in block:
        slot = part.variable if part.kind in ("power", "levels") else part
        if part.kind == "power" and slot in parts:
            parts[slot] = power(nodes[part.variable], part.size + parts[slot].size)
        else:
            parts[slot] = part
    matrices = [part.variable for part in parts.values() if part.kind == "matrix"]
    if len(set(matrices)) < len(matrices):
        raise InputError("A matrix cannot interact with itself. Write I(X[0]*X[1]) for a product.")
    return tuple(parts.values())


def _pieces(factor: Factor, shapes: Shapes) -> list[Block]:
    node = factor.variables[0]
    shape = shapes[node.text]
    column = dict(factor.options).get("column")
    is_plain = factor.kind == "power" and factor.size == 1
    if is_plain and column is None and isinstance(shape, tuple):
        stem = stem_of_levels(node)
        atoms = tuple(Atom(node.text, 0, level) for level in shape)
        return [(FactorColumns("levels", node.text, atoms, tuple(f"{stem}[{v}]" for v in shape)),)]
    if is_plain and isinstance(shape, int) and (column or 0) < shape:
        columns = range(shape) if column is None else [column]
        check_width(len(columns))
        atoms = tuple(Atom(node.text, 1, str(j)) for j in columns)
        names = tuple(f"{node.label}[{j}]" for j in columns)
        return [(FactorColumns("matrix", node.text, atoms, names),)]
    if column is not None:
        raise InputError(f"There is no {factor.source.text}: {node.text} has no such column.")
    for each in factor.variables:
        if shapes[each.text] is not None:
            found = "a matrix" if isinstance(shapes[each.text], int) else "a category"
            raise InputError(
                f"{factor.source.text} needs one column of numbers, and {each.text} is {found}. "
                f"Add {each.text} as a term by itself."
            )
    if factor.kind == "power":
        part = power(node, factor.size)
        plain = factor.source.kind != "call" or factor.size == 1
        return [(part if plain else replace(part, names=(factor.source.text,)),)]
    if factor.kind == "poly":
        check_width(math.comb(len(factor.variables) + factor.size, factor.size))
        return list(_monomials(factor))
    basis = BASES[factor.kind]
    pieces: list[Block] = [(power(node, 1),)] if basis.penalised and basis.has_line else []
    for size in range(1, factor.size + 1) if basis.nested else [factor.size]:
        names = tuple(basis(size, dict(factor.options)).labels(factor.source.text, node.text))
        variant = " with constant" if "constant" in dict(factor.options) else ""
        atoms = tuple(Atom(node.text, -1, name + variant) for name in names)
        pieces.append((FactorColumns(factor.kind, node.text, atoms, names, size, factor.options),))
    return pieces


def _group_blocks(factor: Factor, shapes: Shapes, nodes: Mapping[str, Node]) -> list[Block]:
    """An indicator for each group and then one for any unseen group, times each effect's blocks."""
    text = factor.variables[0].text
    levels = shape if isinstance(shape := shapes[text], tuple) else ()
    atoms = (*(Atom(text, 0, level) for level in levels), Atom(text, -1, "unseen"))
    groups = FactorColumns("group", text, atoms, ("",) * len(atoms))
    effects = dict(factor.options)["effects"]
    return [(groups, *block) for effect in effects for block in blocks_of(effect, shapes, nodes)]


def is_penalised(block: Block) -> bool:
    """Whether the block has a prior of its own."""
    return any(
        part.kind == "group" or (part.kind in BASES and BASES[part.kind].penalised)
        for part in block
    )


def _monomials(factor: Factor) -> Iterator[Block]:
    for degree in range(1, factor.size + 1):
        for nodes in combinations_with_replacement(factor.variables, degree):
            yield tuple(power(node, nodes.count(node)) for node in dict.fromkeys(nodes))


def coded(blocks: list[Block]) -> list[list[Block]]:
    """For each block, those of its columns that the others do not already span.

    A product of categories spans, for each subset of them, the products of their levels other
    than the first. A block takes the subsets not yet taken, and shows every level of a category
    where it takes a subset both with and without it.
    """
    taken: set[tuple[frozenset[FactorColumns], frozenset[FactorColumns]]] = set()
    result: list[list[Block]] = [[] for _ in blocks]
    categories = [[part for part in block if part.kind == "levels"] for block in blocks]
    for index in sorted(range(len(blocks)), key=lambda index: len(categories[index])):
        block, own = blocks[index], categories[index]
        numeric = frozenset(block).difference(own)
        pieces: list[dict[FactorColumns, bool]] = []  # whether each category shows all its levels
        for size in range(len(own) + 1):
            for subset in combinations(own, size):
                if (numeric, frozenset(subset)) not in taken:
                    taken.add((numeric, frozenset(subset)))
                    _absorb(pieces, dict.fromkeys(subset, False))
        result[index] = [
            tuple(
                part if piece.get(part, True) else _without_first(part)
                for part in block
                if part in piece or part.kind != "levels"
            )
            for piece in pieces
        ]
    return result


def _absorb(pieces: list[dict[FactorColumns, bool]], new: dict[FactorColumns, bool]) -> None:
    for part, whole in new.items():
        rest = {other: state for other, state in new.items() if other != part}
        if not whole and rest in pieces:
            pieces.remove(rest)
            _absorb(pieces, {**new, part: True})
            return
    pieces.append(new)


def _without_first(part: FactorColumns) -> FactorColumns:
    return replace(part, atoms=part.atoms[1:], names=part.names[1:])


def lowered(block: Block, nodes: Mapping[str, Node]) -> Iterator[Block]:
    """The block and all that come from lowering its degrees or uncrossing it, lowest first."""
    choices: list[list[Block]] = []
    crossed = sum(part.kind == "levels" for part in block) > 1
    for part in block:
        droppable = part.kind in ("power", "matrix") or (crossed and part.kind == "levels")
        lower: list[Block] = [()] if droppable else []
        if part.kind == "power":
            lower += [(power(nodes[part.variable], degree),) for degree in range(1, part.size)]
        choices.append([*lower, (part,)])
    check_width(math.prod(map(len, choices)))
    return (sum(pieces, ()) for pieces in product(*choices))


def lower_keys(key: Key) -> list[Key]:
    """The keys that come from lowering a key's degrees, itself last."""
    if len(key) == 1 and key[0].degree <= 1:
        return [(), key] if key[0].degree == 1 else [key]
    choices = [
        [with_degree(atom, degree) for degree in range(atom.degree + 1)]
        if atom.degree > 0
        else [(atom,)]
        for atom in key
    ]
    return [tuple(sorted(sum(atoms, ()))) for atoms in product(*choices)]


def with_degree(atom: Atom, degree: int) -> Key:
    """The key of a polynomial atom at another degree."""
    return (Atom(atom.variable, degree, atom.label),) if degree else ()
