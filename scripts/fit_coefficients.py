#!/usr/bin/env python3
"""Prints generator/src/kernel/maths/coefficients.rs. It needs mpmath.

    scripts/fit_coefficients.py | rustfmt > generator/src/kernel/maths/coefficients.rs

Each polynomial interpolates its function at Chebyshev nodes, which is close to the best fit. Its
degree is the least at which the error is within the tolerance.
"""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from mpmath import mp

mp.dps = 80

Number = Any
Function = Callable[[Number], Number]


class Fit(NamedTuple):
    name: str
    doc: str
    function: Function
    # The ends of the interval, for `f32` and for `f64`.
    intervals: list[tuple[Number, Number]]
    # The relative change in the final result that an error of 1 in the polynomial makes.
    weight: Function
    # The most that the fit may change the final result, in units of half an epsilon.
    tolerance: float


def both(low: Number, high: Number) -> list[tuple[Number, Number]]:
    return [(mp.mpf(low), mp.mpf(high))] * 2


def odd(function: Function) -> Function:
    """The P in function(x) = x + x^3 P(x^2)."""
    return lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def scaled_erfc(t: Number) -> Number:
    x = 3 * (1 + t) / (1 - t)
    return mp.erfc(x) * mp.exp(x * x) * (x + 3)


def stirling_remainder(z: Number) -> Number:
    x = 1 / mp.sqrt(z)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


# The functions are 0/0 at zero.
TINY = 1e-25
LOG_RANGE = both(TINY, 0.02944)
# The nearest multiple of a quarter turn is found only roughly for the largest `f32` angles.
ANGLE_RANGE = [(TINY, 0.84**2), (TINY, 0.79**2)]
FITS = [
    Fit(
        "EXP",
        "`exp(r) = 1 + r + r^2 P(r)`, for `|r|` up to `ln(2) / 2`.",
        lambda r: (mp.expm1(r) - r) / r**2,
        both(-0.3467, 0.3469),
        lambda r: r * r,
        0.2,
    ),
    Fit(
        "SINH",
        "`sinh(x) = x + x^3 P(x^2)`, for `|x|` up to 1.",
        odd(mp.sinh),
        both(TINY, 1),
        lambda z: z,
        0.5,
    ),
    Fit(
        "LOG",
        "`2 atanh(s) = 2 s + s^3 P(s^2)`, for `|s|` up to `3 - sqrt(8)`.",
        lambda z: 2 * odd(mp.atanh)(z),
        LOG_RANGE,
        lambda z: z / 2,
        0.1,
    ),
    Fit(
        "PRECISE_LOG",
        "`2 atanh(s) = 2 s + 2 s^3 / 3 + s^5 P(s^2)`, likewise.",
        lambda z: (2 * odd(mp.atanh)(z) - mp.mpf(2) / 3) / z,
        both(1e-15, 0.02944),
        lambda z: z * z / 2,
        0.0002,
    ),
    Fit(
        "SIN",
        "`sin(r) = r + r^3 P(r^2)`, for `|r|` up to a little over `pi / 4`.",
        odd(mp.sin),
        ANGLE_RANGE,
        lambda z: z,
        0.5,
    ),
    Fit(
        "COS",
        "`cos(r) = 1 + r^2 P(r^2)`, likewise.",
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        ANGLE_RANGE,
        lambda z: z,
        0.3,
    ),
    Fit(
        "ASIN",
        "`asin(s) = s + s^3 P(s^2)`, for `|s|` up to 1/2.",
        odd(mp.asin),
        both(TINY, 0.25),
        lambda z: z,
        0.3,
    ),
    Fit(
        "ATAN",
        "`atan(t) = t + t^3 P(t^2)`, for `|t|` up to `tan(pi / 8)`.",
        odd(mp.atan),
        both(TINY, 0.1716),
        lambda z: z,
        0.3,
    ),
    Fit(
        "ERF",
        "`erf(x) = x + x P(x^2)`, for `|x|` up to 1.",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        both(TINY, 1),
        lambda _: 1,
        0.5,
    ),
    Fit(
        "ERFC",
        "`erfc(x) = exp(-x^2) P((x - 3) / (x + 3)) / (x + 3)`, from 1/2 until it underflows.",
        scaled_erfc,
        [(-5 / 7, 7.2 / 13.2), (-5 / 7, 24.4 / 30.4)],
        lambda t: 1 / scaled_erfc(t),
        1.0,
    ),
    Fit(
        "LGAMMA",
        "`lgamma(2 + t) = t P(t)`, for `|t|` up to 1/2.",
        lambda t: mp.loggamma(2 + t) / t,
        both(-0.5001, 0.5002),
        lambda _: 4,
        0.5,
    ),
    Fit(
        "STIRLING",
        "`lgamma(x) = (x - 1/2) ln(x) - x + ln(2 pi) / 2 + P(1 / x^2) / x`, from 7.5 on.",
        stirling_remainder,
        both(TINY, 1 / 7.5**2),
        lambda _: 1 / 50,
        0.2,
    ),
]


def coefficients(fit: Fit, interval: tuple[Number, Number], bits: int) -> list[Number]:
    """Those of the least degree that will do, from the highest power down."""
    points = mp.linspace(*interval, 200)
    samples = [(x, fit.function(x), fit.weight(x)) for x in points]
    for count in range(2, 40):
        found = mp.chebyfit(fit.function, interval, count)
        error = max(abs((mp.polyval(found, x) - y) * weight) for x, y, weight in samples)
        if error <= fit.tolerance * 2.0**-bits:
            return list(found)
    raise ValueError(f"no polynomial fits {fit.name}")


def single(number: Number) -> str:
    """The shortest text of the nearest `f32`."""
    nearest = struct.pack("f", float(number))
    value = struct.unpack("f", nearest)[0]
    texts = (repr(float(f"{value:.{digits}e}")) for digits in range(9))
    return next(text for text in texts if struct.pack("f", float(text)) == nearest)


def main() -> None:
    print("//! Polynomials, for `f32` and for `f64`, from the highest power down.")
    print("//! `scripts/fit_coefficients.py` writes this file.")
    for fit in FITS:
        narrow = [single(c) for c in coefficients(fit, fit.intervals[0], 24)]
        wide = [repr(float(c)) for c in coefficients(fit, fit.intervals[1], 53)]
        kind = f"([f32; {len(narrow)}], [f64; {len(wide)}])"
        print(f"\n/// {fit.doc}")
        print(f"pub(super) const {fit.name}: {kind} = ([{', '.join(narrow)}], [{', '.join(wide)}]);")


if __name__ == "__main__":
    main()
