"""The small floating-point formats, from their definitions."""

import functools

import numpy as np

# Exponent bits, mantissa bits and bias.
FORMATS = {"fp8": (4, 3, 7), "bf8": (5, 2, 15), "fp6": (2, 3, 1), "bf6": (3, 2, 3), "fp4": (2, 1, 1),
           "f16": (5, 10, 15), "bf16": (8, 7, 127)}


@functools.cache
def code_values(name, fnuz=False):
    """The value of each code. CDNA 3's FNUZ formats have a bias one greater, and only the code of -0 is a NaN."""
    exponent_bits, mantissa_bits, bias = FORMATS[name]
    fnuz = fnuz and name.endswith("8")
    exponent, mantissa = np.divmod(np.arange(1 << exponent_bits + mantissa_bits), 1 << mantissa_bits)
    values = ((exponent > 0) + mantissa / (1 << mantissa_bits)) * 2.0 ** (np.maximum(exponent, 1) - bias - fnuz)
    if name in ("bf8", "f16", "bf16") and not fnuz:
        values[exponent == exponent.max()] = [np.inf] + [np.nan] * mantissa.max()
    elif name == "fp8" and not fnuz:
        values[-1] = np.nan
    values = np.concatenate([values, -values])
    if fnuz:
        values[0x80] = np.nan
    return values
