"""How a picture moves as a whole from one frame to another. All pictures here are grey thumbnails.

Distances are shares of the picture's width (across, to the right) and of its height (down).
"""

from typing import NamedTuple

import numpy as np

from fleetsift_client.episode import Array

_DAMPING = 1e3
"""Keeps the flow of a blank picture at zero."""


def optical_flow(pictures: Array) -> Array:
    """For each picture but the first, how far it has moved across and down since the one before, and how it has grown.

    This is the Lucas-Kanade method over the whole picture: a small move changes each pixel by the move times the
    slope of brightness there, so least squares gives the move. With a fixed camera it follows whatever moves in view.
    """
    count, height, width = pictures.shape
    middle = pictures[1:] + pictures[:-1]
    terms = np.empty((count - 1, 4, height - 2, width - 2), np.float32)
    across, down, outwards, change = terms.swapaxes(0, 1)
    across[:] = (middle[:, 1:-1, 2:] - middle[:, 1:-1, :-2]) * (width / 4)
    down[:] = (middle[:, 2:, 1:-1] - middle[:, :-2, 1:-1]) * (height / 4)
    x, y = ((np.arange(1.5, side - 1, dtype=np.float32) / side - 0.5) for side in (width, height))
    outwards[:] = across * x + down * y[:, None]
    change[:] = (pictures[:-1] - pictures[1:])[:, 1:-1, 1:-1]
    flat = terms.reshape(count - 1, 4, -1)
    sums = flat[:, :3] @ flat.swapaxes(1, 2)
    return np.linalg.solve(sums[..., :3] + _DAMPING * np.eye(3), sums[..., 3:])[..., 0]


class Slide(NamedTuple):
    """The shift that best lays one picture's edges on another's."""

    distance: float
    match: float
    """The correlation of the edges after the shift."""
    gain: float
    """How much higher that is than with no shift."""


def find_slide(before: Array, after: Array) -> Slide:
    """Takes two pictures' `unit_slopes`. Unlike `optical_flow`, it can measure a large move."""
    spectra = np.fft.rfft2([before, after])
    matches = np.fft.irfft2((spectra[1] * spectra[0].conj()).sum(axis=0))
    shift = np.divide(np.unravel_index(np.argmax(matches), matches.shape), matches.shape)
    return Slide(float(np.hypot(*np.minimum(shift, 1 - shift))), matches.max(), matches.max() - matches[0, 0])


def slopes(pictures: Array) -> Array:
    """The slope of brightness down and across, of shape (pictures, 2, height, width). It is large at edges."""
    found = np.zeros((len(pictures), 2, *pictures.shape[1:]), pictures.dtype)
    np.subtract(pictures[:, 2:], pictures[:, :-2], out=found[:, 0, 1:-1])
    np.subtract(pictures[:, :, 2:], pictures[:, :, :-2], out=found[:, 1, :, 1:-1])
    return found


def unit_slopes(pictures: Array) -> Array:
    """`slopes`, scaled so that the sum of the product of two pictures' is their correlation."""
    found = slopes(pictures).astype(np.float32)
    return np.asarray(found / (np.sqrt(np.einsum("ijkl,ijkl->i", found, found)) + 1e-6)[:, None, None, None])
