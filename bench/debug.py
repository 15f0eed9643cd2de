"""Times the debugger a million instructions into a matrix product, and measures a long trace's memory."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

STEPS = 1_000_000
SOURCE = """
kernel void product(global float* c, global const float* a, uint n) {
  local float tile[16][16];
  uint x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (uint k = 0; k < n; k += 16) {
    tile[y][x] = a[row * n + k + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = 0; i < 16; ++i) sum += tile[y][i] * a[(k + i) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}
"""
LOOP = b"loop: v_add_nc_u32 v0, 1, v0\ns_add_u32 s0, s0, 1\ns_cmp_lt_u32 s0, s1\ns_cbranch_scc1 loop\n"
LAUNCH = "--grid 16,16 --block 16,16 --arg zeros:f32:65536 --arg random:f32:65536 --arg u32:256".split()


def time_debugger(lanewise: str, work: list[str]) -> None:
    """Each time is from sending a command to reading the last of its reply."""
    with subprocess.Popen([lanewise, "debug", *work], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:

        def ask(command: str) -> str:
            assert process.stdin and process.stdout
            process.stdin.write(f"{command}\nprint 1\n")
            process.stdin.flush()
            return "".join(iter(process.stdout.readline, "1 = 1\n"))

        def seconds(command: str, expected: str) -> float:
            start = time.perf_counter()
            if expected not in (reply := ask(command)):
                raise SystemExit(f"{command}: {reply}")
            return time.perf_counter() - start

        forward = 0.0
        while int(ask("frame").split("[step ")[1].split(":")[0]) < STEPS:
            forward += seconds("stepi 5000", "=>")
        back = [seconds("reverse-stepi", "=>") for _ in range(1000)]
        why = seconds("why c[0]", "was written")
        peak = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
        print(f"{work[2]:9}{forward * 1e3:12.0f}{median(back) * 1e3:12.3f}{max(back) * 1e3:12.3f}{why * 1e3:9.0f}"
              f"{peak / 1024:10.0f}")


def trace_peak(lanewise: str, steps: int) -> float:
    """In MiB. Through time(1), since a child of this process would inherit its peak."""
    command = [lanewise, "trace", "-", "--set", "v0=lane", "--set", f"s1={steps // 4}", "--json", "/dev/null"]
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *command], input=LOOP, stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE, check=True)
    return int(done.stderr.split()[-1]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lanewise")
    lanewise = parser.parse_args().lanewise
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "product.cl"
        source.write_text(SOURCE)
        print(f"{'target':9}{'forward ms':>12}{'back ms':>12}{'worst ms':>12}{'why ms':>9}{'peak MiB':>10}")
        for target in ("gfx942", "gfx1100"):
            work = [str(source), "--gpu", target, "--compiler-flag=-w", *LAUNCH]
            time_debugger(lanewise, work)
        short, long = (trace_peak(lanewise, steps) for steps in (1000, 200_000))
        print(f"trace with --json: peak {short:.0f} MiB for 1,000 steps, {long:.0f} MiB for 200,000")


if __name__ == "__main__":
    main()
