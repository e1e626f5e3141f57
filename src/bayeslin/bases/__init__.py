"""Values become columns. A new basis is one file here and one entry in `BASES`."""

from bayeslin.bases.basis import Basis

__all__ = ["BASES", "Basis"]

BASES: dict[str, type[Basis]] = {}
