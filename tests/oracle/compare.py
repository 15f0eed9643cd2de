"""Compares numbers within a tolerance."""

from typing import Optional

import numpy as np


def first_difference(expected: np.ndarray, actual: np.ndarray, ulps: float, floor: float = 0) -> Optional[int]:
    """The first index where they differ by more than `ulps` units in the last place of the expected value, or of
    `floor` if that is greater. An integer's unit is 1, any NaN equals any other, and -0 equals 0."""
    if expected.dtype.kind != "f":
        close = np.abs(expected.astype(object) - actual.astype(object)) <= ulps
    else:
        with np.errstate(all="ignore"):
            unit = np.spacing(np.clip(np.abs(expected), floor, np.nextafter(np.finfo(expected.dtype).max, 0,
                                                                            dtype=expected.dtype)))
            close = np.abs(expected.astype(np.longdouble) - actual) <= ulps * unit.astype(np.longdouble)
        close |= (expected == actual) | (np.isnan(expected) & np.isnan(actual))
    wrong = np.flatnonzero(~close.astype(bool))
    return int(wrong[0]) if len(wrong) else None
