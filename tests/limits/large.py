"""The limits that take gigabytes to reach. `make test-large` runs them."""

from limits.host import GIB, capped
from support.command import args

LONG = """
v_mul_u32_u24 v1, v0, v0
v_lshlrev_b32 v1, 8, v1
again:
.rept 16
global_load_dword v2, v1, s[0:1]
.endr
s_add_u32 s2, s2, 1
s_cmp_lt_u32 s2, 1000000
s_cbranch_scc1 again
"""


def test_a_raw_array_that_never_ends(lanewise):
    assert "4 GiB" in lanewise.error("run", "-", *args("@/dev/zero:u8"), **capped(9 * GIB, cpu_seconds=60))


def test_the_record_of_a_profile(lanewise):
    said = lanewise.error("profile", "-", "--gpu", "gfx900", "--exact", "--set", "v0=lane", "--set",
                          "s[0:1]=zeros:u8:1048576", stdin=LONG, status=3, **capped(9 * GIB, cpu_seconds=100))
    assert "its record passed 2 GiB" in said
