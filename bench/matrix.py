"""Times an f16 matrix product on the matrix instructions, beside NumPy's f32 one (OpenBLAS), on one thread each."""

import argparse
import json
import os
import subprocess
import tempfile
import timeit
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy as np  # noqa: E402

SIZE, TILE, RUNS = 1024, 64, 3
WAVE_SIZES = {"gfx942": 64, "gfx1100": 32, "gfx1201": 32}


def execute_seconds(lanewise: str, target: str, folder: Path) -> float:
    """Of one run, whose result must be right."""
    command = [lanewise, "run", str(Path(__file__).with_suffix(".cl")), "--gpu", target, "--engine", "jit"]
    command += ["--threads", "1", "--grid", f"{SIZE // TILE},{SIZE // TILE}", "--block", str(WAVE_SIZES[target])]
    for value in (f"c=zeros:f32:{SIZE}x{SIZE}", f"@{folder}/a.npy", f"@{folder}/b.npy", f"u32:{SIZE}"):
        command += ["--arg", value]
    command += ["--expect", f"c={folder}/c.npy", "--rtol", "1e-5", "--atol", "1e-3", "--json", "-"]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return float(report["launches"][0]["host_seconds"]["execute"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lanewise")
    lanewise = parser.parse_args().lanewise

    halves = np.random.default_rng(0).normal(size=(2, SIZE, SIZE)).astype(np.float16)
    a, b = halves.astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        for name, matrix in zip("abc", (*halves, a @ b.T)):
            np.save(f"{folder}/{name}.npy", matrix)
        print(f"{'target':9}{'SGEMM ms':>10}{'run ms':>9}{'x SGEMM':>9}")
        for target in WAVE_SIZES:
            native = min(timeit.repeat(lambda: a @ b.T, number=1, repeat=RUNS))
            ours = min(execute_seconds(lanewise, target, Path(folder)) for _ in range(RUNS))
            print(f"{target:9}{native * 1e3:10.1f}{ours * 1e3:9.1f}{ours / native:9.2f}")


if __name__ == "__main__":
    main()
