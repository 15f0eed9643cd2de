#!/usr/bin/python3
"""Finds the best tile sizes of sgemm.cl for three cards, in local processes or on a Dask cluster."""

import argparse
from pathlib import Path
from typing import Any

import numpy

import lanewise


def tune(n: int, tiles: list[int], **how: Any) -> lanewise.Ranking:
    a, b = numpy.random.default_rng(1).random((2, n, n), numpy.float32)
    return lanewise.sweep(
        Path(__file__).with_name("sgemm.cl"),
        gpus=["vega64", "mi300x", "rx7900xtx"],
        defines={"TILE_M": tiles, "TILE_N": tiles, "TILE_K": 16},
        blocks=[(16, 16)],
        grid=lambda variant: (n // variant["TILE_N"], n // variant["TILE_M"]),
        arguments=[numpy.zeros_like(a), a, b, n],
        expect={"c": a.astype(numpy.float64) @ b},
        rtol=1e-4,
        **how,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=512, help="of the matrices: a multiple of every tile")
    parser.add_argument("--tiles", type=int, nargs="+", default=[16, 32, 64, 128], help="multiples of 16")
    parser.add_argument("--journal", help="a file from which an interrupted run resumes")
    parser.add_argument("--dask", nargs="?", const="", metavar="SCHEDULER",
                        help="the scheduler's address; without one, start a scheduler and two workers on loopback")
    options = parser.parse_args()
    if options.dask is None:
        print(tune(options.size, options.tiles, journal=options.journal))
        return

    from distributed import Client

    own = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(options.dask) if options.dask else Client(**own) as client:
        print(tune(options.size, options.tiles, journal=options.journal, executor=client))


if __name__ == "__main__":
    main()
