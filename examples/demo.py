"""Compiles a kernel from source, runs it on a GCN, a CDNA and an RDNA card, and checks each result against NumPy."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

SOURCE = Path(__file__).with_name("saxpy.cl")
COUNT = 1_000_000


def main(lanewise: str) -> int:
    x, y = np.random.default_rng(1).random((2, COUNT), dtype=np.float32)
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/x.npy", x)
        np.save(f"{folder}/y.npy", y)
        for gpu in ("vega64", "mi300x", "rx7900xtx"):
            command = [lanewise, "run", str(SOURCE), "--gpu", gpu, "--global-size", str(COUNT), "--block", "256"]
            command += ["--arg", f"@{folder}/y.npy", "--arg", f"@{folder}/x.npy", "--arg", "f32:2.5"]
            command += ["--arg", f"u32:{COUNT}", "--save", f"y={folder}/{gpu}.npy"]
            subprocess.run(command, check=True)
            if not np.allclose(np.load(f"{folder}/{gpu}.npy"), 2.5 * x + y, rtol=1e-6, atol=0):
                print("  the result differs from NumPy's")
                return 1
            print(f"  all {COUNT:,} values agree with NumPy", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1] if len(sys.argv) > 1 else "lanewise"))
