"""The prior of a shape is uniform over the directions that its columns can take.

This is Bornkamp's functional uniform prior (2012), for the space that the columns span. It does not
depend on units, nor on whether an unknown is a rate or a time. Given the shape, the linear unknowns
are flat on orthonormal columns. A part of the curve that none multiplies moves in the response's sds.
"""

from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.caching import cached_property
from bayeslin.inference.shapes.profile import Fits, Profile, back_substituted, orthogonalised
from bayeslin.summary.shapes import Form

_MOST_ROWS = 1000  # beyond these the prior, which is then faint, comes from every so many


@dataclass(frozen=True)
class ShapePrior:
    """For a profile with the weights that were given."""

    profile: Profile

    @cached_property
    def _rows(self) -> slice:
        return slice(None, None, -(-len(self.profile.roots) // _MOST_ROWS))

    @cached_property
    def _form(self) -> Form:
        """A bound changes nothing but where the prior is zero."""
        return self.profile.shaping.form(self.profile.normals.unknowns.tolist(), self._rows)

    @cached_property
    def _uniform(self) -> Indices:
        """The unknowns that have no prior of their own."""
        others, unknowns = (
            np.setdiff1d(self._form.others, self.profile.normals.unknowns),
            self.profile.shaping.unknowns,
        )
        return np.array([i for i in others.tolist() if unknowns[i].log_prior is None], np.intp)

    @cached_property
    def _plain(self) -> Array:
        profile = self.profile
        return np.linalg.qr((profile.ordinary * profile.roots[:, None])[self._rows])[0]

    def _whitened(self, columns: Array) -> Array:
        columns = columns * self.profile.roots[self._rows]
        return columns - columns @ self._plain @ self._plain.T if self._plain.size else columns

    def log_density(self, z: Array, fits: Fits) -> Array:
        """That of z and of the linear unknowns, up to a constant."""
        profile, form, values = self.profile, self._form, fits.values
        found = np.sum(np.logaddexp(z, -z), axis=1) - np.sum(profile.surprises(values) ** 2, 1) / 2
        for index, own in enumerate(profile.shaping.unknowns):
            if own.log_prior is not None and index not in profile.normals.unknowns:
                found += own.log_prior(values[:, index])
        basis = self._whitened(np.array([part(values) for part in form.parts], float))
        factor = orthogonalised(basis)[:, :-1, :-1]
        found += np.log(factor.diagonal(0, 1, 2)).sum(axis=1)
        return found + self._log_volume(values, basis[:-1], factor) if len(self._uniform) else found

    def _log_volume(self, values: Array, basis: Array, factor: Array) -> Array:
        """Half the log determinant of the metric, Σⱼ‖(I - QQᵀ)·dΦ·R⁻¹eⱼ‖² + ‖(I - QQᵀ)dφ₀‖²/s²."""
        form, size = self._form, len(basis)
        inverse = np.zeros((len(values), size + 1, size + 1))
        for index, axis in enumerate(np.eye(size)):
            inverse[:, :-1, index] = back_substituted(factor, np.tile(axis, (len(values), 1)))
        inverse[:, -1, -1] = (
            1 / max(float(np.std(self.profile.response)), 1e-300) / basis.shape[2] ** 0.5
        )
        parts, unknowns = np.nonzero(form.reads[:, self._uniform])
        pairs = zip(parts.tolist(), self._uniform[unknowns].tolist(), strict=True)
        slopes = self._whitened(np.array([form.slope(values, *pair) for pair in pairs]))
        for column in basis:
            slopes -= np.vecdot(slopes, column)[:, :, None] * column
        products = slopes.swapaxes(0, 1) @ slopes.transpose(1, 2, 0)
        products *= inverse[:, parts] @ inverse[:, parts].mT
        sums = np.eye(len(self._uniform))[unknowns]
        signs, logs = np.linalg.slogdet(sums.T @ products @ sums)
        return np.where(signs > 0, logs / 2, -np.inf)
