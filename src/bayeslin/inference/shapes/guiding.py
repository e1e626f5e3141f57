"""The peaks of a shape under its noise, and the least squares that guide the draws about them."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array
from bayeslin.errors import InputError, TooFewRowsError, counted, listed
from bayeslin.inference.conditionals.conditional import NOISE
from bayeslin.inference.shapes.joint import Joint, log_likelihood
from bayeslin.inference.shapes.profile import Profile
from bayeslin.inference.shapes.search import Peaks, descended, search
from bayeslin.numerics.integration import Hyperparameter
from bayeslin.numerics.integration.hyperparameter import theta_at
from bayeslin.numerics.integration.modes import Mode, find_modes

NO_UNKNOWNS = Mode(np.zeros(0), 0.0, np.eye(0))


class Guided(NamedTuple):
    """A posterior, the peaks of its guide, and the peak of the noise's unknowns."""

    joint: Joint
    peaks: Peaks
    of_noise: Mode


def checked_peaks(profile: Profile, rng: np.random.Generator) -> Peaks:
    """The peaks, if there are rows enough, and the data can tell the unknowns apart."""
    names = np.array([each.name for each in profile.shaping.unknowns])
    needed = profile.ordinary.shape[1] + len(names) - len(profile.normals.unknowns)
    learns_sd = profile.noise_sd is None
    if profile.count < needed + learns_sd:
        also = " and the noise level" if learns_sd else ""
        raise TooFewRowsError(
            f"{counted(len(profile.roots), 'row')} cannot determine {needed} unknowns"
            f"{also}. Add rows, or fix some."
        )
    peaks = search(profile, rng)
    if not len(peaks.costs):
        raise InputError(
            f"No values of {listed(names)} were found at which the curve is defined in every "
            "row, and each has a part of its own in it. Check the equation, or give bounds=."
        )
    moves = 0.03 * rng.normal(size=(4, len(profile.others))) * np.arange(4)[:, None]
    fits = profile.fits(np.clip(peaks.points[0] + moves, *profile.limits))
    if (np.abs(np.log10(fits.factor[0].diagonal()[:-1])) > 110).any():
        raise InputError(
            "The curve's parts are too large or too small for floating point. Count the "
            "predictor from nearer its values, as in exp(-k*(year - 2000))."
        )
    _check_origin(profile, peaks)
    each = fits.values[fits.rss < np.inf]
    if profile.shaping.is_equation and all(profile.tangled(values).any() for values in each):
        raise InputError(
            f"The data cannot tell {listed(names[profile.tangled(each[0])])} apart, or from the "
            "rest of the curve. Write a number for one of them, or give it a prior with Normal."
        )
    return peaks


def _check_origin(profile: Profile, peaks: Peaks) -> None:
    """Refuse a phase that is so far from the rows that it only repeats the period."""
    cycling = [axis for axis, own in enumerate(profile.unknowns) if own.cycles]
    inputs, scales = profile.shaping.inputs, peaks.precisions[0].diagonal() ** -0.5
    if not cycling or not (np.abs(inputs).max(axis=1) > 10 * np.ptp(inputs, axis=1)).any():
        return
    correlations = np.abs(peaks.precisions[0] * np.outer(scales, scales) - np.eye(len(scales)))
    if tied := [axis for axis in cycling if correlations[axis].max() > 0.999]:
        raise InputError(
            "The phase is taken so far from the rows that it cannot be told from "
            f"{profile.unknowns[tied[0]].name}. Count from nearer their values, as in "
            "(year - 2000), or use sinusoid()."
        )


def guided(joint: Joint, peaks: Peaks, rng: np.random.Generator) -> Guided:
    """From the peaks of plain least squares, by fitting the noise and the curve in turn."""
    rows, of_noise = joint.observations, NO_UNKNOWNS
    if joint.noise.is_white and rows.correlation is None:
        return Guided(joint, peaks, of_noise)
    for turn in range(8):
        fits = joint.guide.fits(peaks.points[:1])
        plain, values, _ = joint.linear(fits, np.zeros((1, joint.latent)))
        whose = replace(joint, of_noise=()).theta(peaks.points[:1])
        curve = rows.curves(joint.coefficients(plain, values), whose, slice(None))
        variance = float(joint.guide.variance(fits.rss)[0])
        of_noise, guide = _about(joint, curve, variance, rng)
        joint, before = replace(joint, guide=guide), peaks.points[0]
        peaks = descended(guide, peaks.points[:64])
        gap = peaks.points[0] - before
        if turn == 1 or (turn == 4 and not joint.noise.is_gaussian):  # an outlier may have misled
            peaks = Peaks.joined([peaks, search(guide, rng)])
        elif turn > 1 and gap @ peaks.precisions[0] @ gap < 0.01:
            break
    return Guided(joint, peaks, of_noise)


def _about(
    joint: Joint, curve: Array, variance: float, rng: np.random.Generator
) -> tuple[Mode, Profile]:
    """The peak of the noise's unknowns about one curve, and the least squares that it gives."""
    rows = joint.observations
    noise = joint.noise
    given = joint.given
    log_variance = math.log(variance)
    level = Hyperparameter(NOISE, np.zeros_like, log_variance - 8, log_variance + 4)
    unknowns = list(joint.of_noise)
    if given.noise_sd is None:
        unknowns.append(level)

    def log_density(points: Array) -> Array:
        theta, log_prior = theta_at(unknowns, points)
        variances = np.exp(theta.get(NOISE, log_variance))
        found = log_likelihood(rows, noise, curve, theta, variances) + log_prior
        return np.fmax(found + noise.log_tilt(theta), -np.inf)

    mode = find_modes(log_density, unknowns, None, rng)[0] if unknowns else NO_UNKNOWNS
    theta, own = theta_at(unknowns, mode.point[None])[0], slice(len(joint.of_noise))
    mode = Mode(mode.point[own], 0.0, mode.covariance[own, own])
    if noise.has_covariance(rows):
        log_det = float(noise.whitened(rows, theta, curve.T[None])[1][0])
        return mode, replace(
            given, log_det=log_det, whitening=lambda each: noise.whitened(rows, theta, each)[0]
        )
    weights = 1 / noise.variance(rows.covariates, theta, curve)[:, 0]
    if (df := noise.tails) < np.inf:
        squares = (rows.response - curve[:, 0]) ** 2 * weights
        weights = weights * (df + 1) / (df + squares / np.exp(theta.get(NOISE, log_variance)))
    log_det = float(rows.counts @ np.log(weights)) / 2
    return mode, replace(given, roots=np.sqrt(weights * rows.counts), log_det=log_det)
