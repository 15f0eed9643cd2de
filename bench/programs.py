"""What running a program under lanewise costs: `programs.py LANEWISE`."""
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
GPU = "gfx90a"  # every ROCm that lanewise supports has it


def median_milliseconds(command: list[str], must_succeed: bool = True) -> float:
    samples = []
    for _ in range(15):
        start = time.perf_counter()
        subprocess.run(command, capture_output=True, check=must_succeed)
        samples.append(time.perf_counter() - start)
    return statistics.median(samples) * 1000


def added_to_start(run: list[str], folder: str) -> float:
    """The whole life of a small HSA program, less its life where it finds no GPU and gives up.

    That charges the runtime's own set-up to lanewise, so it is an upper bound. HIP would hide the figure behind the
    time that it takes to compile its own kernels."""
    sources = ROOT / "tests/driver/programs"
    program, code = f"{folder}/hsa", f"{folder}/add.hsaco"
    subprocess.run(["clang++-22", "-std=c++20", sources / "hsa.cc", "-lhsa-runtime64", "-o", program], check=True)
    subprocess.run(["clang-22", "-target", "amdgcn-amd-amdhsa", f"-mcpu={GPU}", "-nogpulib", "-O2",
                    "-mcode-object-version=4", sources / "add.cl", "-o", code], check=True)
    command = [program, code, "compute"]
    return median_milliseconds([*run, "--", *command]) - median_milliseconds(command, must_succeed=False)


def main(lanewise: str) -> None:
    run = [lanewise, "run", "--gpu", GPU]
    done = subprocess.run([*run, ROOT / "bench/launch_latency.hip"], capture_output=True, text=True, check=True)
    alone, queued = map(float, done.stdout.split())
    with tempfile.TemporaryDirectory() as folder:
        start = added_to_start(run, folder)
    print("Programs under the ROCm runtime")
    print(f"  empty HIP launch and its wait  {alone:6.1f} us  (goal: under 50)")
    print(f"  empty HIP launch in a queue    {queued:6.1f} us")
    print(f"  added to a program's start     {start:6.1f} ms  (goal: under 100)")


if __name__ == "__main__":
    main(sys.argv[1])
