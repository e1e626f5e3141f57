"""R's algebra of terms: what + - : * / and . mean on the right of a formula."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bayeslin.formula.factors import factor_of
from bayeslin.formula.groups import group_terms
from bayeslin.formula.smooths import smooth_term
from bayeslin.formula.terms import INTERCEPT, Term
from bayeslin.formula.tree import MistakeError, Node

MAX_TERMS = 50_000
MAX_ORDER = 8

Terms = dict[Term, bool]  # in order, with whether each is optional


@dataclass(frozen=True)
class Algebra:
    """Turns nodes into terms. `others` is what the dot stands for; `own`, the user's functions."""

    others: Sequence[str]
    own: Collection[str]

    def right_side(self, node: Node) -> Terms:
        """The terms of a whole right side: the intercept, main effects, then interactions."""
        terms = self._sum(node, {INTERCEPT: False})
        return {term: terms[term] for term in sorted(terms, key=lambda term: len(term.factors))}

    def _sum(self, node: Node, terms: Terms) -> Terms:
        for sign, signed in node.signed_parts:
            negated = signed.kind == "negate"
            part = signed.parts[0] if negated else signed
            adding = (sign == "+") != negated
            if part.kind == "sum" and adding:
                terms = self._sum(part, terms)
                continue
            if part.kind == "number" and part.value == 0:
                part, adding = Node("number", 1.0), not adding
            for term, optional in self._terms(part).items():
                if adding:
                    terms[term] = optional and terms.get(term, True)
                elif term in terms:
                    del terms[term]
                elif term.factors:
                    raise MistakeError(
                        part.at,
                        f"{term.text} cannot be removed, since it is not among the terms before "
                        "it. Check the name; for arithmetic, write I(a - b).",
                    )
            _limit(len(terms), part)
        return terms

    def _terms(self, node: Node) -> Terms:
        if node.kind in ("sum", "negate"):
            return self._sum(node, {})
        if node.kind == "dot":
            names = (Node("name", name, at=node.at) for name in self.others)
            return dict.fromkeys((Term((factor_of(name, self.own),)) for name in names), False)
        if node.kind == "number" and node.value == 1:
            return {INTERCEPT: False}
        if node.kind in ("product", "colon"):
            return self._product(node)
        if node.kind == "bar":
            effects = self._sum(node.parts[0], {INTERCEPT: False})
            if not effects or any(effects.values()):
                raise MistakeError(node.at, "Write (1 | g), or (1 + x | g) for slopes too.")
            return dict.fromkeys(group_terms(list(effects), node), False)
        if node.kind == "call" and node.value == "maybe":
            terms = dict.fromkeys((term for part in node.parts for term in self._terms(part)), True)
            if INTERCEPT in terms or not node.parts:
                raise MistakeError(node.at, "maybe() takes terms, as in maybe(a, b) or maybe(.).")
            return terms
        if node.kind == "call" and node.value == "smooth" and "smooth" not in self.own:
            return {smooth_term(node, self.own): False}
        return {Term((factor_of(node, self.own),)): False}

    def _product(self, node: Node) -> Terms:
        if any(part.kind == "number" for part in node.parts):
            raise MistakeError(node.at, f"Arithmetic goes inside I(): write I({node.text}).")
        if "/" in node.value:
            raise MistakeError(
                node.at,
                f"Write I({node.text}) for a ratio, or a + a:b for b nested within a. "
                "If some names are unknowns, write = in place of ~.",
            )
        terms = self._terms(node.parts[0])
        for sign, part in zip(node.value, node.parts[1:], strict=True):
            right = self._terms(part)
            _limit(len(terms) * len(right), part)
            if any(terms.values()) or any(right.values()):
                raise MistakeError(
                    part.at, "Put the interaction inside: maybe(a*b), or maybe(a:b)."
                )
            if any(factor.kind == "group" for term in terms | right for factor in term.factors):
                raise MistakeError(part.at, "Group effects do not interact. Write (1 + x | g).")
            crossed = dict.fromkeys((one * other for one in terms for other in right), False)
            if any(len(term.factors) > MAX_ORDER for term in crossed):
                raise MistakeError(part.at, f"An interaction takes at most {MAX_ORDER} factors.")
            terms = crossed if sign == ":" else terms | right | crossed
        return terms


def _limit(count: int, node: Node) -> None:
    if count > MAX_TERMS:
        raise MistakeError(
            node.at, f"The formula has more than {MAX_TERMS:,} terms. Use fewer interactions."
        )
