"""The launch that the tests of `trace` and `debug` share: two workgroups of 64, of which the second is partly idle."""

from support.command import ROOT, args

SOURCE = ROOT / "examples/daxpy.cl"


def daxpy(gpu="gfx906", n=100, size=100):
    """y[i] becomes 3.5 i."""
    return [SOURCE, "--gpu", gpu, "--compiler-flag=-mcode-object-version=" + ("5" if gpu == "gfx950" else "4"),
            "--grid", 2, "--block", 64, *args(f"i32:{n}", "f64:2.5", f"iota:f64:{size}", f"iota:f64:{size}")]
