"""The prior of a shape is uniform over the directions that its columns can take.

This is Bornkamp's functional uniform prior (2012), for the space that the columns span. It does not
depend on units, nor on whether an unknown is a rate or a time. Given the shape, the linear unknowns
are flat on orthonormal columns. A part that none multiplies moves in the response's sds.
"""

import math
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import TINY, Array, Indices, log_sum_exp, normalised
from bayeslin.caching import cached_property
from bayeslin.inference.shapes.folding import Mirror, is_kept, orbit_size
from bayeslin.inference.shapes.profile import Fits, Profile, back_substituted, orthogonalised
from bayeslin.numerics.integration import Hyperparameter
from bayeslin.numerics.integration.modes import Mode
from bayeslin.numerics.integration.sampler import sample
from bayeslin.summary.shapes import Form

AXIS = Hyperparameter("", np.zeros_like, 0, 1, search="multimodal", resolution=1)  # one of z
_CELLS = 2**15
_MOST_ROWS = 1000  # beyond these the prior, which is then faint, comes from every so many


@dataclass(frozen=True)
class ShapePrior:
    """The prior of θ, measured with the weights that the user gave, which the `profile` has."""

    profile: Profile
    most_rows: int = _MOST_ROWS

    @cached_property
    def _whole(self) -> "ShapePrior":
        return ShapePrior(self.profile, len(self.profile.roots))

    @cached_property
    def _rows(self) -> slice:
        return slice(None, None, -(-len(self.profile.roots) // self.most_rows))

    @cached_property
    def _form(self) -> Form:
        """A bound changes nothing but where the prior is zero."""
        return self.profile.shaping.form(self.profile.normals.unknowns.tolist(), self._rows)

    @cached_property
    def _uniform(self) -> Indices:
        """The unknowns that have no prior of their own."""
        others = np.setdiff1d(self._form.others, self.profile.normals.unknowns)
        unknowns = self.profile.shaping.unknowns
        return np.array([i for i in others.tolist() if unknowns[i].log_prior is None], np.intp)

    @cached_property
    def _plain(self) -> Array:
        profile = self.profile
        return np.linalg.qr((profile.ordinary * profile.roots[:, None])[self._rows])[0]

    def _whitened(self, columns: Array) -> Array:
        columns = columns * self.profile.roots[self._rows]
        return columns - columns @ self._plain @ self._plain.T if self._plain.size else columns

    def _basis(self, values: Array) -> tuple[Array, Array]:
        """Q and R of the linear unknowns' columns."""
        basis = self._whitened(np.array([part(values) for part in self._form.parts], float))
        return basis[:-1], orthogonalised(basis)[:, :-1, :-1]

    def log_density(self, z: Array, values: Array) -> Array:
        """The log prior density of z, up to a constant. The `values` are all the unknowns."""
        profile = self.profile
        found = np.sum(np.logaddexp(z, -z), axis=1) - np.sum(profile.surprises(values) ** 2, 1) / 2
        for index, own in enumerate(profile.shaping.unknowns):
            if own.log_prior is not None and index not in profile.normals.unknowns:
                found += own.log_prior(values[:, index])
        if len(self._uniform):
            found += self._log_volume(values, *self._basis(values))
        return np.asarray(found)

    def log_stretch(self, fits: Fits) -> Array:
        """The density of all the linear coefficients, on the orthonormal columns of other fits."""
        own = self.profile.plain[1], self._whole._basis(fits.values)[1]
        logs = [
            np.log(np.abs(factor.diagonal(0, 1, 2))).sum(axis=1)
            for factor in (*own, fits.plain, fits.factor[:, :-1, :-1])
        ]
        return np.asarray(logs[0] + logs[1] - logs[2] - logs[3])

    def is_flat_on(self, solved: Profile) -> bool:
        """Whether `log_stretch` is zero for the fits of a profile."""
        return solved is self.profile and len(solved.form.linear) == len(self._form.linear)

    def log_total(self, mirrors: list[Mirror], rng: np.random.Generator) -> float:
        """The log integral of exp(`log_density`), over the kept side of the mirrors."""
        profile, size = self.profile, len(self.profile.others)

        def log_density(z: Array, _: Array) -> Array:
            found = np.concatenate([at(z[run]) for run in profile.runs(len(z))])
            return np.where(is_kept(profile, mirrors, z) & (found < np.inf), found, -np.inf)

        def at(z: Array) -> Array:
            fits = profile.fits(z)
            return np.where(fits.rss < np.inf, self.log_density(z, fits.values), -np.inf)

        if len(self._uniform):
            wide = Mode(np.clip(np.zeros(size), profile.limits[0] + 1, None), 0.0, 4 * np.eye(size))
            found = sample(
                log_density, [AXIS] * size, latent=0, starts=None, modes=[wide], least=1024, rng=rng
            )
            return float(log_sum_exp(found.log_weights))
        each = (tabulated(profile, axis)[2] for axis in range(size))
        return sum(each) - math.log(orbit_size(mirrors, size))

    def _log_volume(self, values: Array, basis: Array, factor: Array) -> Array:
        """Half the log determinant of the metric, Σⱼ‖(I - QQᵀ)·dΦ·R⁻¹eⱼ‖² + ‖(I - QQᵀ)dφ₀‖²/s²."""
        form, size = self._form, len(basis)
        inverse = np.zeros((len(values), size + 1, size + 1))
        for index, axis in enumerate(np.eye(size)):
            inverse[:, :-1, index] = back_substituted(factor, np.tile(axis, (len(values), 1)))
        response_sd = max(float(np.std(self.profile.response)), TINY)
        inverse[:, -1, -1] = 1 / response_sd / basis.shape[2] ** 0.5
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


def tabulated(profile: Profile, axis: int) -> tuple[Array, Array, float]:
    """For an unknown with a plain prior: a grid in z, the mass below each, and the log total."""
    low, high = profile.limits[:, axis]
    log_prior, edges = profile.unknowns[axis].log_prior, np.linspace(low, high, _CELLS)
    assert log_prior is not None
    z = (edges[1:] + edges[:-1]) / 2
    logs = (
        log_prior(profile.units[axis] * np.sinh(z)) + np.logaddexp(z, -z) + np.log(np.diff(edges))
    )
    return edges, np.append(0, np.cumsum(normalised(logs))), float(log_sum_exp(logs))
