"""Runs seeded samples of the test suites that Debian packages for ROCm. Run it through in-root."""
import argparse
import csv
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
ROCM = Path("/usr/libexec/rocm")
GGML = Path("/usr/libexec/x86_64-linux-gnu/llama.cpp-tests/test-backend-ops")
# RCCL opens sockets.
LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1", "NCCL_RAS_ENABLE": "0", "NCCL_NET": "Socket"}


class Sample:
    """One suite on one card. Each public method runs `count` of a suite's tests."""

    def __init__(self, options, gpu, folder):
        self.options, self.gpu, self.folder = options, gpu, folder
        self.random = random.Random(options.seed)
        self.outcomes, self.errors, self.failed, self.launches = Counter(), Counter(), [], 0

    def _run(self, *program, command=None, gpus=1, env=None):
        report = self.folder / "report.json"
        report.unlink(missing_ok=True)
        done = subprocess.run([self.options.lanewise, command or self.options.command, "--gpu", self.gpu, "--gpu-count",
                               str(gpus), "--error-exitcode", "0", "--json", report, "--", *program], cwd=self.folder,
                              env=os.environ | LOOPBACK | (env or {}), capture_output=True, text=True, errors="replace")
        result = json.loads(report.read_text()) if report.exists() else {}
        self.launches += len(result.get("launches", []))
        self.errors.update(finding["kind"] for finding in result.get("findings", []) if finding["severity"] == "error")
        if self.options.logs:
            with open(self.options.logs, "a") as log:
                log.write(done.stdout + done.stderr)
        return done

    def _pick(self, items, count):
        return self.random.sample(items, min(count, len(items)))

    def _names(self, program, pattern, **options):
        suite, names = "", []
        for line in self._run(program, "--gtest_list_tests", f"--gtest_filter={pattern}", command="run",
                              **options).stdout.splitlines():
            if re.fullmatch(r"\S+\.(  #.*)?", line):
                suite = line.split()[0]
            elif suite and line.startswith("  ") and "DISABLED_" not in suite + line:
                names.append(suite + line.split()[0])
        return names

    def _gtest(self, *program, names=None, **options):
        """A test that ends the program has failed, and the rest are run without it."""
        while True:
            selection = [f"--gtest_filter={':'.join(names)}"] if names else []
            done = self._run(*program, *selection, "--gtest_color=no", **options)
            ended = dict((name, outcome) for outcome, name in re.findall(
                r"\[ +(OK|FAILED|SKIPPED) +\] (\S+?)(?:, where .*)? \(\d+ ms\)", done.stdout))
            started = re.findall(r"\[ RUN      \] (\S+)", done.stdout)
            ended |= {name: "FAILED" for name in started if name not in ended}
            self.outcomes.update(ended.values())
            self.failed += [name for name, outcome in ended.items() if outcome == "FAILED"]
            names = [name for name in names or [] if name not in ended]
            if not names or not started:
                return done

    def _gtests(self, programs, count, pattern="*", **options):
        every = [(program, name) for program in programs for name in self._names(program, pattern, **options)]
        tests = self._pick(every, count)
        for program in sorted({program for program, _ in tests}):
            self._gtest(program, names=[name for each, name in tests if each == program], **options)

    def _blas(self, program, data, header, size, count):
        """Both BLAS suites read fixed-size records, whose third field is the category. They print only totals."""
        records = np.memmap(data, [("names", "S128"), ("category", "S64"), ("rest", "u1", size - 192)], "r", header)
        chosen = sorted(self._pick(np.nonzero(records["category"] == b"quick")[0].tolist(), count))
        with data.open("rb") as file:
            (self.folder / "sample.data").write_bytes(file.read(header) + records[chosen].tobytes())
        done = self._run(program, "--data", self.folder / "sample.data", "--gtest_filter=_/*:*softmaxSuccess*")
        for outcome, word in ("OK", "PASSED"), ("SKIPPED", "SKIPPED"), ("FAILED", "FAILED"):
            self.outcomes[outcome] += sum(map(int, re.findall(rf"\[ +{word} +\] (\d+) test", done.stdout)[:1]))
        self.failed += [program.name] * (done.returncode != 0)

    def _verify(self, *program, **options):
        done = self._run(*program, **options)
        passed = done.returncode == 0 and "verified" in done.stdout
        self.outcomes["OK" if passed else "FAILED"] += 1
        self.failed += [" ".join(map(str, program))] * (not passed)

    def rocblas(self, count):
        data = Path("/usr/share/librocblas5-tests/data/rocblas_gtest.data")
        self._blas(ROCM / "librocblas5-tests/rocblas-test", data, 592, 576, count)

    def hipblaslt(self, count):
        data = next(Path("/usr/share/hipblaslt").glob("*/test/hipblaslt_gtest.data"))
        self._blas(ROCM / "libhipblaslt1-tests/hipblaslt-test", data, 4092, 4072, count)

    def miopen(self, count):
        self._gtests([ROCM / "libmiopen1-tests/miopen_gtest"], count, "Smoke/GPU_*")

    def rocrand(self, count):
        self._gtests(sorted(ROCM.glob("librocrand1-tests/test_rocrand_kernel_*")), count)

    def rocprim(self, count):
        self._gtests(self._pick(sorted(ROCM.glob("librocprim-tests/test_*")), count // 10), count, "-*Large*:*large*")

    def rocsolver(self, count):
        self._gtests([ROCM / "librocsolver0-tests/rocsolver-test"], count, "checkin_lapack/*")

    def rocfft(self, count):
        self._gtests([ROCM / "librocfft0-tests/rocfft-test"], count, "pow2_1D/*len_??_*:pow2_1D/*len_???_*")

    def rccl(self, count):
        program = self.folder / "collectives"
        subprocess.run(["hipcc", "-w", "--offload-arch=gfx942", HERE / "collectives.hip", "-lrccl", "-o", program],
                       check=True)
        for processes in "1", "2":
            self._verify(program, "2", processes, gpus=2)
        self._gtests([ROCM / "librccl1-tests/rccl-UnitTests"], count, gpus=2,
                     env={"UT_MIN_GPUS": "2", "UT_TIMEOUT_US": str(600 * 10**6)})

    def openmp(self, _count):
        subprocess.run(["gcc-16", "-O2", "-fopenmp", "-foffload=amdgcn-amdhsa",
                        "-foffload-options=-march=gfx9-4-generic", "-fcf-protection=none", "-fno-stack-protector",
                        HERE / "openmp.c", "-o", self.folder / "openmp"], check=True)
        self._verify(self.folder / "openmp")

    def ggml(self, count):
        supported = self._run(GGML, "support", "-b", "ROCm0", "--output", "csv", command="run")
        rows = csv.reader(supported.stdout.splitlines())
        cases = [re.sub(r"[][]", ".", row[2]) for row in rows if len(row) > 5 and row[4] == "1"]
        done = self._run(GGML, "test", "-b", "ROCm0", "-p", f"^({'|'.join(self._pick(cases, count))})$")
        for passed, total in re.findall(r"(\d+)/(\d+) tests passed", done.stdout):
            self.outcomes.update(OK=int(passed), FAILED=int(total) - int(passed))
        self.failed += [GGML.name] * (done.returncode != 0)


# How many tests of each make a few minutes, and cards that Debian's builds have code for.
SUITES = {
    "rocblas": (2000, ["mi300x", "rx7900xtx"]),
    "hipblaslt": (60, ["mi210", "rx9070xt"]),
    "miopen": (30, ["mi300x"]),
    "rocrand": (60, ["mi300x", "rx9070xt"]),
    "rocprim": (40, ["mi300x"]),
    "rocsolver": (60, ["mi300x"]),
    "rocfft": (4, ["mi300x"]),
    "rccl": (2, ["mi300x"]),
    "openmp": (1, ["mi300x"]),
    "ggml": (120, ["mi210", "rx7900xtx"]),
}


def run_sample(options, suite, gpu):
    with tempfile.TemporaryDirectory() as folder:
        sample, start = Sample(options, gpu, Path(folder)), time.monotonic()
        getattr(sample, suite)(options.count or SUITES[suite][0])
    print(f"{suite:10}{gpu:10} {sample.outcomes['OK']} passed, {sample.outcomes['SKIPPED']} skipped, "
          f"{sample.outcomes['FAILED']} failed; {sample.launches} launches in {time.monotonic() - start:.0f} s; "
          f"errors: {dict(sample.errors) or 'none'}", *sample.failed, sep="\n    ", flush=True)
    return not sample.failed and sample.outcomes["OK"] > 0 and sample.launches > 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lanewise", type=os.path.abspath)
    parser.add_argument("--suite", action="append", choices=SUITES)
    parser.add_argument("--gpu", action="append")
    parser.add_argument("--command", default="run", choices=["run", "check"])
    parser.add_argument("--count", type=int, help="tests of each suite")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--logs", help="append the programs' output to this file")
    options = parser.parse_args()
    results = [run_sample(options, suite, gpu) for suite in options.suite or SUITES
               for gpu in options.gpu or SUITES[suite][1]]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
