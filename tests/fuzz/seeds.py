"""Each fuzzer's first inputs, made from the project's own files."""

import io
import json
import struct
import subprocess

import numpy as np

from capture.lwcap import SIGNATURE, Capture
from cli.test_files import HIP
from support.command import ROOT, TARGETS, Lanewise, args

KERNELS = ROOT / "tests/debug/kernels.cl"
SAXPY = ROOT / "examples/saxpy.cl"
CAPTURE = ROOT / "tests/capture/version1.lwcap"
OPTIONS = [
    "--arg x=iota:f32:4x4\n--arg {u32:4,{x+8,null},f16:1.5e3}\n--arg bytes:@saved.npy\n--print x\n--block 8,2",
    "--arg random:bf16:8\n--arg i64:-0x10\n--arg local:f32:16\n--arg bool:true\n--dynamic-lds 1.5KiB\n--stack-size 64",
    "--arg y=@saved.npy:f32:2x3\n--expect y=saved.npy\n--rtol 1e-3\n--atol 0x1p-4\n--kernel *[a-z]",
    "--set s[0:1]=empty:u8:4\n--set v0=lane\n--set v[2:3]=7,-8,9.5\n--set exec=0xff\n--set a1=f32:inf\n--set mode=0b11",
]
COMMANDS = [
    "stepi 9\nprint/x (v0 + 1) * s2 >> 3 != -lane\nprint f64(v[0:1])[3] / 2.5f\nprint p[0]@4\nprint *&lds[4]",
    "break square if threadIdx.x == 3 && exec\nrun\nbt\nfinish\nwhy v0[3]\norigin s0\nreverse-next 2\nlist 3",
    "watch p[1]\nc\ncondition 1 scc\nignore 1 2\ndisable\nrc\ninfo breakpoints\ndelete 1\ntbreak kernels.cl:28\nc 2",
    "set v1[2] = 1.5\nset s[2:3] = 7\nx/4xg kernarg\nx/3i pc\nx/2f scratch+4\nwave 1\nworkgroup 1\ninfo registers all",
    "next\nstep\ninfo waves\ninfo args all\ninfo counters\ndisassemble calls\nhelp x\nprint packet.grid_size_x % vmcnt",
]
REQUESTS = [
    ("initialize", {"linesStartAt1": False}),
    ("launch", {"stopOnEntry": True, "stopAtEnd": True}),
    ("setBreakpoints", {"source": {"path": "kernels.cl"}, "breakpoints": [{"line": 27, "condition": "lane > 1"}]}),
    ("setFunctionBreakpoints", {"breakpoints": [{"name": "square"}]}),
    ("setInstructionBreakpoints", {"breakpoints": [{"instructionReference": "0x1000000000", "offset": 4}]}),
    ("setDataBreakpoints", {"breakpoints": [{"dataId": "1 p[1]"}]}),
    ("configurationDone", {}),
    ("stackTrace", {"threadId": 1, "startFrame": 0, "levels": 2}),
    ("scopes", {"frameId": 1}),
    ("variables", {"variablesReference": 3, "start": 0, "count": 2, "format": {"hex": True}}),
    ("setVariable", {"variablesReference": 3, "name": "v0", "value": "5"}),
    ("dataBreakpointInfo", {"name": "s0"}),
    ("evaluate", {"expression": "why v0[1]", "context": "repl"}),
    ("readMemory", {"memoryReference": "0x3000000000", "offset": -4, "count": 16}),
    ("disassemble", {"memoryReference": "0x1000001700", "instructionOffset": -2, "instructionCount": 4}),
    *((move, {"threadId": 1}) for move in ("continue", "stepIn", "stepBack", "stepOut", "threads", "disconnect")),
]

TRITON = {"name": "calls", "num_warps": 2, "shared": 64, "num_ctas": 1, "target": {"backend": "hip", "warp_size": 32}}


def output_of(*command, stdin=b""):
    return subprocess.run(list(map(str, command)), input=stdin, stdout=subprocess.PIPE, check=True).stdout


def compiled(source, target, *flags):
    return output_of("clang-22", "--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib", "-w", "-O1", *flags,
                     "-o", "-", "-Dget_local_id(d)=__builtin_amdgcn_workitem_id_x()", "-Dget_global_id=get_local_id",
                     "-Dbarrier(f)=__builtin_amdgcn_s_barrier()", "-Datomic_add=__sync_fetch_and_add", source)


def assembly():
    code = compiled(SAXPY, "gfx90a", "-S").decode()
    bundled = f"# __CLANG_OFFLOAD_BUNDLE____START__ hip-amdgcn-amd-amdhsa--gfx90a\n{code}\n\tretq\n"
    listing = output_of("llvm-objdump-22", "-d", "-", stdin=compiled(SAXPY, "gfx1100", "-c")).decode()
    yield from (text.encode() for text in (code, bundled, listing))
    for path in sorted(ROOT.glob("examples/**/*.s")):
        lines = path.read_text().upper().replace(",", "\u00a0").splitlines()
        pasted = "\r\n".join(f"\033[1m{number}: {line}" for number, line in enumerate(lines, 1))
        yield from (path.read_bytes(), pasted.encode("utf-16"), pasted.encode("utf-32"))


def arrays():
    for number, dtype in enumerate(["<f4", ">i8", "?", "<f2", ">c8", [("a", "<u2"), ("b", "<f4", 2)]]):
        for shape in [(), (0,), (2, 3)]:
            file = io.BytesIO()
            np.lib.format.write_array(file, np.ones(shape, dtype, "CF"[number % 2]), (1 + number % 3, 0))
            yield file.getvalue()


def device_files():
    yield from (path.read_bytes() for path in [*sorted(ROOT.glob("devices/*.toml")), ROOT / "examples/my-card.toml"])
    for generation in (ROOT / "devices/timing/generations.toml").read_text().split("\n[")[1:]:
        name, _, figures = generation.partition("]")
        lines = [line.partition("#")[0] for line in figures.splitlines() if not line.startswith("like")]
        yield "\n".join(["version = 1", 'name = "mine"', f"base = {name!r}", "[timing]", *lines]).encode()


def reports(folder):
    work = [SAXPY, *args("zeros:f32:64", "iota:f32:64", "f32:2", "u32:64")]
    for command in (["profile"], ["compare", "--gpu", "mi300x", "--gpu", "rx6900xt"]):
        yield json.dumps(Lanewise(folder).report(*command, *work), separators=",:").encode()


def unpacked(capture):
    memory = b"".join(struct.pack("<3Q", region, offset, len(data)) + data for region, offset, data in capture.runs)
    return b"<frame>".join([SIGNATURE + b"\1\0\0\0", json.dumps(capture.manifest).encode(), capture.code, memory])


def parsers(folder):
    """The letters are those of kParsers, in parsers.cpp."""
    requests = [json.dumps({"seq": 1, "type": "request", "command": command, "arguments": arguments}).encode()
                for command, arguments in REQUESTS]
    inputs = {
        b"a": assembly(),
        b"n": arrays(),
        b"o": map(str.encode, OPTIONS),
        b"d": device_files(),
        b"r": reports(folder),
        b"s": [b'version 1\n*-race kernel=s* file=*.h # why\nlds-race function="f(*" line=4 instruction=ds_*\n'],
        b"c": map(str.encode, COMMANDS),
        b"f": [b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in requests[:2])],
        b"t": [json.dumps({**TRITON, "triton_version": version}).encode() for version in ("3.2.0", "3.3.1")],
        b"k": [CAPTURE.read_bytes()],
        b"u": [unpacked(Capture.read(CAPTURE))],
        b"p": [b"%-4s %*.2f %#llx %hhd %%\0".ljust(32) + bytes(range(48))],
        b"q": [b"\n".join(requests), *requests],
    }
    return [letter + content for letter, contents in inputs.items() for content in contents]


def loader(folder):
    for target, *flags in [("gfx803", "-mcode-object-version=4"), ("gfx90a", "-gdwarf-4", "-gz"), ("gfx1201", "-g")]:
        for source in (SAXPY, KERNELS):
            yield compiled(source, target, *flags, "-c")
            yield compiled(source, target, *flags, "-Wl,-z,max-page-size=256")
    (folder / "scale.hip").write_text(HIP.replace("NAME", "scale").replace("ADDED", "1"))
    for flags in ["-shared -fPIC", "-c", "-c --offload-compress", "-c --offload-device-only",
                  "-c --offload-device-only --offload-compress"]:
        output_of("clang++-22", "-nogpulib", "-nogpuinc", "--offload-arch=gfx942,gfx1030", "--no-offload-new-driver",
                  "-fhip-new-launch-api", "-no-hip-rt", "-w", "-O1", *flags.split(),
                  folder / "scale.hip", "-o", folder / "scale.o")
        yield (folder / "scale.o").read_bytes()
    output_of("llvm-ar-22", "rc", folder / "scale.a", folder / "scale.o")
    yield (folder / "scale.a").read_bytes()


def instructions(folder):
    """Only a header for each target and wave size: the fuzzer draws on the decoder's own list of instructions."""
    return [bytes([target, wave64, 0, 0]) for target in range(len(TARGETS)) for wave64 in (0, 1)]
