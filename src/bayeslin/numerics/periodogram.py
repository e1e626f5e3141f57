"""The least-squares periodogram of unevenly spaced rows, by the fast Fourier transform."""

import numpy as np

from bayeslin.arrays import Array

_FINE = 0.9  # radians from one cell to the next, at twice the highest frequency
_PADDING = 6  # the transform's frequencies are then about a radian apart over the span


def _sums(times: Array, values: Array, step: float, size: int, frequencies: Array) -> Array:
    """Σ values·exp(-iωt), with each value shared between the two cells about its time."""
    from scipy.fft import rfft

    cells, shares = np.divmod(times / step, 1)
    cells = cells.astype(np.intp)
    gathered = np.bincount(
        np.append(cells, cells + 1), np.append(1 - shares, shares) * np.tile(values, 2)
    )
    turns = frequencies * (step / (2 * np.pi))
    return np.asarray(
        rfft(gathered.astype(np.float32), size)[np.rint(turns * size).astype(np.intp)]
        / np.sinc(turns) ** 2
    )


def periodogram(times: Array, values: Array, weights: Array, frequencies: Array) -> Array:
    """What a sine and a cosine explain of the values' sum of squares, beyond their mean.

    Each angular frequency is moved by up to half a radian over the span of the times, so the
    heights of its peaks are good to a few per cent.
    """
    from scipy.fft import next_fast_len

    times, total = times - times.min(), weights.sum()
    step = _FINE / (2 * frequencies.max())
    size = next_fast_len(int(_PADDING * times.max() / step) + 8, real=True)
    spacing = 2 * np.pi / (size * step)
    frequencies = np.rint(frequencies / spacing) * spacing
    signal = _sums(times, weights * (values - weights @ values / total), step, size, frequencies)
    once, twice = _sums(times, weights, step, size, np.array([frequencies, 2 * frequencies]))
    # For e = exp(-iωt) less its mean, these are Σw|e|² and Σwe².
    length, skew = total - np.abs(once) ** 2 / total, twice - once**2 / total
    explained = 2 * (length * np.abs(signal) ** 2 - (skew.conj() * signal**2).real)
    return np.asarray(explained / np.maximum(length**2 - np.abs(skew) ** 2, 0.01 * total**2))
