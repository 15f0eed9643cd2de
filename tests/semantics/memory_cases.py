"""Memory instructions, with results worked out from the manuals.

Every case starts with v0 = the lane's number, v1 = 4 times that, and s[0:1] = the address of 1024 words that hold
0, 1, 2 and so on. An expected vector is a list for the first lanes, or a function of the lane. The assembler takes
the older spellings on every target.
"""

import struct
from dataclasses import dataclass, field
from typing import Callable, Optional, Union

GFX8 = ["gfx803"]
VEGA = ["gfx900", "gfx906"]
CDNA = ["gfx908", "gfx90a", "gfx942", "gfx950"]
GFX9 = VEGA + CDNA
GFX10 = ["gfx1010", "gfx1030"]
GFX11 = ["gfx1100", "gfx1151"]
GFX12 = ["gfx1201"]
RDNA = GFX10 + GFX11 + GFX12
ALL = GFX8 + GFX9 + RDNA

Expected = Union[int, list[int], Callable[[int], int]]


@dataclass
class Case:
    name: str
    targets: list[str]
    program: str  # instructions, with a semicolon between them
    expect: dict[str, Expected]
    set: dict[str, Union[int, str]] = field(default_factory=dict)
    wave_size: Optional[int] = None


def f32(value: float) -> int:
    return struct.unpack("<I", struct.pack("<f", value))[0]


def descriptor(records: int, word3: int, word1: int = 0) -> str:
    """In s[4:7], for the words at s[0:1]."""
    return f"s_mov_b32 s4, s0; s_or_b32 s5, s1, {word1:#x}; s_mov_b32 s6, {records}; s_mov_b32 s7, {word3:#x};"


XYZW = 4 | 5 << 3 | 6 << 6 | 7 << 9
GCN_RAW, RDNA_RAW = 4 << 15, 3 << 28 | 20 << 12
ADD_LANE = 1 << 23
ADDRESS = "v_mov_b32 v2, s0; v_mov_b32 v3, s1; v_or_b32 v2, v2, v1;"  # of the lane's word; the buffer is aligned
FILL_LDS = "s_mov_b32 m0, -1; ds_write_b32 v1, v0;"

SCALAR = [
    Case("load", ALL, "s_load_dwordx8 s[8:15], s[0:1], 0x20", {"s8": 8, "s15": 15}),
    Case("register offset, rounded down", ALL, "s_load_dword s8, s[0:1], s2", {"s8": 5}, {"s2": 23}),
    Case("both offsets", GFX9 + RDNA, "s_load_dword s8, s[0:1], s2 offset:-8", {"s8": 8}, {"s2": 40}),
    Case("each part is rounded", GFX12, "s_load_b32 s8, s[0:1], s2 offset:6", {"s8": 2}, {"s2": 6}),
    Case("narrow", GFX12, "s_load_i8 s8, s[0:1], 0x204; s_load_u16 s9, s[0:1], 0x405; s_load_b96 s[12:14], s[0:1], 4",
         {"s8": -127, "s9": 257, "s14": 3}),
    Case("buffer range, by word", ALL, descriptor(24, 0) + "s_buffer_load_dwordx4 s[8:11], s[4:7], 16",
         {"s8": 4, "s9": 5, "s10": 0, "s11": 0}, {"s10": 9, "s11": 9}),
    Case("buffer records have a stride", GFX9 + RDNA,
         descriptor(3, 0, 8 << 16) + "s_buffer_load_dwordx2 s[8:9], s[4:7], 20", {"s8": 5, "s9": 0}, {"s9": 9}),
    Case("store", GFX8 + GFX9 + ["gfx1010"],
         "s_store_dwordx2 s[2:3], s[0:1], 4; s_dcache_wb; s_load_dwordx4 s[8:11], s[0:1], 0",
         {"s8": 0, "s9": 70, "s10": 80, "s11": 3}, {"s2": 70, "s3": 80}),
    Case("scratch offset counts 64 bytes", GFX9 + ["gfx1010"], "s_scratch_load_dword s8, s[0:1], s2", {"s8": 32},
         {"s2": 2}),
    Case("atomics", GFX9 + ["gfx1010"],
         "s_atomic_add s8, s[0:1], 12 glc; s_atomic_cmpswap s[10:11], s[0:1], 12; s_load_dword s9, s[0:1], 12",
         {"s8": 3, "s9": 77, "s10": 77}, {"s8": 10, "s10": 77, "s11": 13}),
]

FLAT = [
    Case("flat", ALL, ADDRESS + "flat_load_dwordx3 v[4:6], v[2:3]", {"v4": lambda i: i, "v6": lambda i: i + 2}),
    Case("negative offset", GFX9 + RDNA, "global_load_dword v4, v2, s[0:1] offset:-2048", {"v4": [488]}, {"v2": 4000}),
    Case("bytes", GFX9 + RDNA,
         "global_store_byte v1, v2, s[0:1] offset:1; global_load_sshort v4, v1, s[0:1];"
         "global_load_ubyte v5, v1, s[0:1] offset:1; global_load_dword v6, v1, s[0:1] offset:1",
         {"v4": [-0x7f00, -0x7eff], "v5": [0x81], "v6": [0x01000081]}, {"v2": 0x12345681}),
    *(Case("halves", targets,
           "global_store_short_d16_hi v1, v2, s[0:1]; global_load_sbyte_d16_hi v4, v1, s[0:1];"
           "global_load_short_d16 v5, v1, s[0:1]", {"v4": [0xfff00000 | low], "v5": [high | 0x12f0]},
           {"v2": 0x12f05678, "v4": 0xaaaabbbb, "v5": 0xaaaabbbb})
      for targets, low, high in [(VEGA + RDNA, 0xbbbb, 0xaaaa0000), (CDNA, 0, 0)]),
    Case("inactive lanes", GFX9 + RDNA, "global_load_dword v4, v1, s[0:1]", {"v4": [0, 9, 2, 9]}, {"v4": 9, "exec": 5}),
    Case("accumulation registers", CDNA[1:],
         "global_load_dwordx2 a[2:3], v1, s[0:1]; ds_write_b32 v1, a3; ds_read_b32 a7, v1; v_accvgpr_read_b32 v4, a7",
         {"v4": lambda i: i + 1}),
    Case("scratch", GFX9 + RDNA,
         "scratch_store_dword v2, v0, off offset:8; scratch_store_dword off, v1, s2 offset:-4;"
         "scratch_load_dwordx2 v[4:5], off, s3", {"v4": lambda i: i, "v5": lambda i: 4 * i},
         {"v2": 8, "s2": 24, "s3": 16}),
    Case("scratch with no register", ["gfx1030"] + CDNA[2:] + GFX11 + GFX12,
         "scratch_store_dword off, v1, off offset:12; scratch_load_dword v4, v2, off", {"v4": lambda i: 4 * i},
         {"v2": 12}),
    Case("scratch with both", CDNA[2:] + GFX11 + GFX12,
         "scratch_store_dword v2, v0, s2; scratch_load_dword v4, off, off offset:20", {"v4": lambda i: i},
         {"v2": 12, "s2": 8}),
    Case("flat reaches LDS", GFX9 + RDNA,
         FILL_LDS + "s_mov_b64 s[2:3], src_shared_base; v_mov_b32 v2, v1; v_mov_b32 v3, s3; flat_load_dword v4, v[2:3]",
         {"v4": lambda i: i}),
    Case("by lane", ["gfx1030"] + GFX11 + GFX12, "global_load_dword_addtid v4, s[0:1] offset:8",
         {"v4": lambda i: i + 2}),
    Case("block", GFX12, "s_mov_b32 m0, 5; global_load_block v[8:39], v1, s[0:1]",
         {"v8": [0, 1], "v9": [7, 7], "v10": [2, 3]}, {"v9": 7}),
    *(Case("into LDS", targets, f"s_mov_b32 m0, 256; {load}; s_mov_b32 m0, -1; ds_read_b32 v4, v1 offset:272",
           {"v4": lambda i: i + 4})
      for targets, load in [(VEGA + CDNA[:2] + GFX10, "global_load_dword v1, s[0:1] offset:16 lds"),
                            (CDNA[2:], "global_load_lds_dword v1, s[0:1] offset:16")]),
    Case("three words into LDS", ["gfx950"], "global_load_lds_dwordx3 v1, s[0:1]; ds_read_b32 v4, v1",
         {"v4": [0, 1, 2, 0, 1, 2, 3, 0]}),
    # Lane i loads the 16-bit elements 4i, 0, 4i + 1, 0 and so on.
    Case("transposed", GFX12, "v_lshlrev_b32 v2, 4, v0; global_load_tr_b128 v[4:7], v2, s[0:1]",
         {"v4": [4 << 16, 0, 1 | 5 << 16, 0, 2 | 6 << 16, 0, 3 | 7 << 16, 0, 32 | 36 << 16], "v7": [24 | 28 << 16]}),
    Case("transposed in wave64", GFX12, "v_lshlrev_b32 v2, 3, v0; global_load_tr_b64 v4, v2, s[0:1]",
         {"v4": lambda i: 0 if i % 4 else 0x06040200 + 0x01010101 * (i % 32 // 8 * 16 + i // 32 * 8 + i % 8 // 4)},
         wave_size=64),
]


def buffer_cases(targets: list[str], raw: int) -> list[Case]:
    return [
        Case("range, by word", targets,
             descriptor(24, raw) + "buffer_load_dwordx4 v[4:7], v1, s[4:7], s2 offen offset:4",
             {"v4": [1, 2, 3, 4, 5, 0], "v7": [4, 5, 0, 0]}, {"v4": 9, "v7": 9}),
        Case("the scalar offset counts", targets, descriptor(24, raw) + "buffer_load_dword v4, v1, s[4:7], s2 offen",
             {"v4": [4, 5, 0]}, {"s2": 16}),
        Case("a word must end in range", targets, descriptor(11, raw) + "buffer_load_dword v4, v1, s[4:7], s2 offen",
             {"v4": [0, 1, 0]}),
        Case("stores are dropped", targets,
             descriptor(12,
                        raw) + "buffer_store_dwordx2 v[2:3], v8, s[4:7], s2 offen; s_load_dwordx4 s[8:11], s[0:1], 0",
             {"s9": 1, "s10": 70, "s11": 3}, {"v2": 70, "v3": 80, "v8": 8}),
        Case("unbound", targets, descriptor(4096, raw & 3 << 28) + "buffer_load_dword v4, v1, s[4:7], s2 offen",
             {"v4": [0, 0, 0]}),
    ]


BUFFER = [
    *buffer_cases(GFX8 + GFX9, GCN_RAW), *buffer_cases(RDNA, RDNA_RAW),
    Case("records", GFX9, descriptor(3, GCN_RAW, 12 << 16) + "buffer_load_dword v4, v[0:1], s[4:7], 0 idxen offen",
         {"v4": [0, 4, 8, 0]}),
    Case("records are counted in bytes", GFX8,
         descriptor(28, GCN_RAW, 12 << 16) + "buffer_load_dword v4, v0, s[4:7], 0 idxen", {"v4": [0, 3, 6, 0]}),
    *(Case(f"range check {check}", RDNA,
           descriptor(5, check << 28 | 20 << 12, 12 << 16) + "buffer_load_dword v4, v[0:1], s[4:7], s2 idxen offen",
           {"v4": expected})
      for check, expected in [(0, [0, 4, 8, 0, 0, 0]), (1, [0, 4, 8, 12, 16, 0]), (2, [0, 4, 8, 12, 16, 20])]),
    Case("stride scale", GFX12, descriptor(4, 1 << 28 | 2 << 18 | 20 << 12, 4 << 16) +
         "buffer_load_b32 v4, v0, s[4:7], null idxen", {"v4": [0, 8, 16, 24, 0]}),
    # Records of four words, of which each word lies with those of 8 neighbours.
    *(Case("swizzled", targets, descriptor(64, word3 | ADD_LANE, swizzle | 16 << 16) +
           "buffer_load_dwordx2 v[4:5], off, s[4:7], s2 offset:4",
           {"v4": lambda i: i // 8 * 32 + 8 + i % 8, "v5": lambda i: i // 8 * 32 + 16 + i % 8})
      for targets, word3, swizzle in [(GFX8, 1 << 19, 1 << 31), (GFX9, 0, 1 << 31), (GFX10, 2 << 28, 1 << 31),
                                      (GFX11 + GFX12, 2 << 28, 1 << 30)]),
    # Bytes 3 to 6 of each record. Words 0 and 8 hold the first lane's, and words 1 and 9 the second's.
    *(Case("swizzled, across two words", targets, descriptor(64, word3 | ADD_LANE, 1 << 31 | 16 << 16) +
           "buffer_store_dword v2, v3, s[4:7], 0 offen; buffer_load_ushort v4, v3, s[4:7], 0 offen;"
           "s_load_dword s8, s[0:1], 4; s_load_dword s9, s[0:1], 36",
           {"v4": [0x2211, 0x2211], "s8": 0x11000001, "s9": 0x443322}, {"v2": 0x44332211, "v3": 3})
      for targets, word3 in [(VEGA + CDNA[:2], 0), (GFX10, 2 << 28)]),
    Case("atomic", GFX8 + VEGA + CDNA[:2],
         descriptor(8, GCN_RAW) + "buffer_atomic_add v4, v1, s[4:7], 0 offen glc; s_load_dwordx4 s[8:11], s[0:1], 0",
         {"v4": [0, 1, 0], "s8": 10, "s9": 11, "s10": 2}, {"v4": 10}),
    Case("into LDS, with zeros beyond the range", GFX8 + GFX9,
         descriptor(12, GCN_RAW) + FILL_LDS +
         "s_mov_b32 m0, 0; buffer_load_dword v1, s[4:7], 4 offen lds; s_mov_b32 m0, -1; ds_read_b32 v4, v1",
         {"v4": [1, 2, 0, 0]}),
    Case("from LDS", GFX8 + VEGA + CDNA[:2],
         descriptor(64, ADD_LANE, 4 << 16) + FILL_LDS +
         "s_mov_b32 m0, 8; buffer_store_lds_dword s[4:7], 0 lds; s_load_dword s8, s[0:1], 4", {"s8": 3}),
]


def format_case(gcn: Optional[str], rdna: str, stored: int, components: list[int],
                back: Optional[int] = None) -> list[Case]:
    """Loads the word `stored`, and stores the components again."""
    formats = [(GFX8 + GFX9, gcn and "BUF_DATA_FORMAT_{}, BUF_NUM_FORMAT_{}".format(*gcn.split()), GCN_RAW),
               (RDNA, f"BUF_FMT_{rdna}", RDNA_RAW)]
    return [Case(rdna, targets,
                 descriptor(64, raw) + "buffer_store_dword v2, off, s[4:7], s2;"
                 f"tbuffer_load_format_xyzw v[4:7], off, s[4:7], s2 format:[{name}];"
                 f"tbuffer_store_format_xyzw v[4:7], off, s[4:7], s3 format:[{name}]; s_load_dword s8, s[0:1], 16",
                 {**{f"v{4 + i}": [value] for i, value in enumerate(components)},
                  "s8": stored if back is None else back},
                 {"v2": stored, "s3": 16}) for targets, name, raw in formats if name]


FORMATS = [
    *format_case("8_8_8_8 UNORM", "8_8_8_8_UNORM", 0xff330100, [0, f32(1 / 255), f32(0.2), f32(1)]),
    *format_case("8_8 SNORM", "8_8_SNORM", 0x7f80, [f32(-1), f32(1), 0, 0], back=0x7f81),
    *format_case("16_16 SINT", "16_16_SINT", 0x8000fffe, [-2, -32768, 0, 0]),
    *format_case("16_16 FLOAT", "16_16_FLOAT", 0xc1003c00, [f32(1), f32(-2.5)]),
    *format_case("2_10_10_10 SSCALED", "2_10_10_10_SSCALED", 2 << 30 | 5 << 20 | 0x3ff, [f32(-1), 0, f32(5), f32(-2)]),
    *format_case("10_11_11 FLOAT", "10_11_11_FLOAT", 0x210 << 22 | 0x380 << 11 | 0x3c0, [f32(1), f32(0.5), f32(3)]),
    # 32_32_UINT, read as G, 1, 0, R.
    *(Case("selection", targets, descriptor(16, word3 | 5 | 1 << 3 | 4 << 9) +
           "buffer_load_format_xyzw v[4:7], v1, s[4:7], s2 offen",
           {"v4": [1, 2, 3, 0], "v5": [1, 1, 1, 1], "v6": [0], "v7": [0, 1, 2, 0]})
      for targets, word3 in [(GFX8 + GFX9, 11 << 15 | 4 << 12), (GFX10, 3 << 28 | 62 << 12),
                             (GFX11 + GFX12, 3 << 28 | 48 << 12)]),
    # 8_8_USCALED, of the word 0x301.
    Case("16-bit components", GFX9, descriptor(4096, XYZW | 3 << 15 | 2 << 12) +
         "buffer_load_format_d16_xy v4, off, s[4:7], 0 offset:3076", {"v4": [0x42003c00]}),
    Case("16-bit components are not packed", GFX8, descriptor(4096, XYZW | 3 << 15 | 2 << 12) +
         "buffer_load_format_d16_xy v[4:5], off, s[4:7], 0 offset:3076", {"v4": [0x3c00], "v5": [0x4200]}),
    Case("a store saturates", GFX9, descriptor(4096, XYZW | 3 << 15 | 5 << 12) +
         "buffer_store_format_xy v[2:3], off, s[4:7], 0; s_load_dword s8, s[0:1], 0", {"s8": 0x807f},
         {"v2": 300, "v3": -300}),
]

LDS = [
    Case("two addresses", ALL, FILL_LDS + "ds_read2_b32 v[4:5], v2 offset0:3 offset1:7", {"v4": [4], "v5": [8]},
         {"v2": 4}),
    Case("two addresses, far apart", ALL,
         "s_mov_b32 m0, -1; ds_write2st64_b64 v8, v[2:3], v[4:5] offset0:1 offset1:2; ds_read_b32 v6, v8 offset:516;"
         "ds_read_b32 v7, v8 offset:1024", {"v6": [30], "v7": [40]}, {"v3": 30, "v4": 40}),
    Case("exchange two", ALL, FILL_LDS + "ds_wrxchg2_rtn_b32 v[4:5], v8, v2, v3 offset0:1 offset1:2",
         {"v4": [1, 20], "v5": [2, 30]}, {"v2": 20, "v3": 30}),
    Case("M0 ends LDS", GFX8, FILL_LDS + "s_mov_b32 m0, 16; ds_read_b32 v4, v1 offset:4", {"v4": [1, 2, 3, 0, 0]}),
    Case("M0 does not end LDS", GFX9 + RDNA, FILL_LDS + "s_mov_b32 m0, 0; ds_read_b32 v4, v1", {"v4": lambda i: i}),
    Case("by lane", GFX9 + RDNA, "s_mov_b32 m0, 8; ds_write_addtid_b32 v1 offset:4; ds_read_b32 v4, v1",
         {"v4": [0, 0, 0, 0, 4, 8]}),
    Case("append and consume", ALL, FILL_LDS + "s_mov_b32 m0, 8; s_mov_b32 exec_lo, 14; s_mov_b32 exec_hi, 0;"
         "ds_append v4 offset:12; ds_consume v5 offset:12; ds_append v6 offset:12",
         {"v4": [0, 5, 5, 5], "v5": [0, 8, 8, 8], "v6": [0, 5]}),
    Case("operand in LDS", GFX8 + VEGA + ["gfx908", "gfx1010"],
         FILL_LDS + "s_mov_b32 exec_lo, 0x30; s_mov_b32 exec_hi, 0; ds_add_src2_u32 v1 offset:0x7ffe;"
         "v_or_b32 v2, 0x60000, v1; ds_rsub_src2_u32 v2 offset:0x8000; ds_read_b32 v4, v1",
         {"v4": [0, 0, 0, 0, 7 - (4 + 2), 8 - (5 + 3)]}),
    Case("exchange if flagged", ALL, FILL_LDS + "s_mov_b32 exec_lo, 1; s_mov_b32 exec_hi, 0;"
         "ds_condxchg32_rtn_b64 v[4:5], v1, v[2:3] offset:8; ds_read_b64 v[6:7], v1 offset:8",
         {"v4": [2], "v5": [3], "v6": [2], "v7": [9]}, {"v2": 8, "v3": 0x80000009}),
    # The 16-bit element n of LDS holds n.
    Case("transposed halves", ["gfx950"], "v_lshlrev_b32 v2, 1, v0; ds_write_b16 v2, v0; v_lshlrev_b32 v2, 3, v0;"
         "ds_read_b64_tr_b16 v[4:5], v2",
         {"v4": [i | (i + 16) << 16 for i in range(16)], "v5": [(i + 32) | (i + 48) << 16 for i in range(16)]}),
    Case("transposed bytes", ["gfx950"], "ds_write_b8 v0, v0; v_lshlrev_b32 v2, 3, v0; ds_read_b64_tr_b8 v[4:5], v2",
         {"v4": [0x30201000 + 0x01010101 * i for i in range(16)]}),
    # Only lane 5 loads anything, so it supplies element 5 of every column.
    Case("transposed nibbles", ["gfx950"], "ds_write_b64 v8, v[2:3] offset:40; v_lshlrev_b32 v2, 3, v0;"
         "ds_read_b64_tr_b4 v[4:5], v2", {"v4": [i << 20 for i in range(16)] + [0]},
         {"v2": 0x76543210, "v3": 0xfedcba98}),
    Case("transposed sixes", ["gfx950"], "ds_write_b64 v8, v[2:3] offset:80; v_lshlrev_b32 v2, 4, v0;"
         "ds_read_b96_tr_b6 v[4:6], v2", {"v4": [0, 0, 0, 0, 0, 1 << 30, 0], "v5": [0, 0, 0, 0, 0, 0b1011, 0]},
         {"v2": 1 << 30, "v3": 0b1011}),
]

LANES = [
    Case("swizzle four", ALL, "ds_swizzle_b32 v4, v0 offset:0x801b", {"v4": lambda i: i ^ 3}),
    Case("swizzle by masks", ALL, "ds_swizzle_b32 v4, v0 offset:0x4058", {"v4": lambda i: (i & ~7 | 2) ^ 16}),
    Case("rotate", GFX9 + RDNA, "ds_swizzle_b32 v4, v0 offset:0xc420", {"v4": lambda i: i & 32 | (i - 1) % 32}),
    Case("FFT", GFX9 + RDNA, "ds_swizzle_b32 v4, v0 offset:0xe010", {"v4": [0, 8, 4, 12, 2, 10, 6, 14, 1]}),
    Case("pull", ALL, "ds_bpermute_b32 v4, v1, v0 offset:4", {"v4": [1, 2, 0, 0]}, {"exec": 7}),
    Case("pull from an inactive lane", GFX12, "ds_bpermute_fi_b32 v4, v1, v0 offset:4", {"v4": [1, 2, 3, 0]},
         {"exec": 7}),
    Case("push", ALL, "v_and_b32 v2, 4, v1; ds_permute_b32 v4, v2, v0", {"v4": [2, 3, 0, 0, 9]}, {"exec": 15, "v4": 9}),
    Case("pull across a wave64", GFX8 + GFX9 + GFX12, "ds_bpermute_b32 v4, v1, v0 offset:132",
         {"v4": lambda i: (i + 33) % 64}, wave_size=64),
    Case("pull within a half", GFX10 + GFX11, "ds_bpermute_b32 v4, v1, v0 offset:132",
         {"v4": lambda i: i & 32 | (i + 1) % 32}, wave_size=64),
]


def atomic_case(targets: list[str], name: str, old: int, operands: list[int], new: int, before: str = "") -> Case:
    """One lane applies the atomic to `old`, which it must return."""
    words = 2 if name.endswith(("64", "x2")) else 1

    def registers(first: int, count: int = words) -> str:
        return f"v[{first}:{first + count - 1}]"

    def spread(first: int, values: list[int]) -> dict[str, int]:
        return {f"v{first + i * words + w}": v >> 32 * w & 0xffffffff for i, v in enumerate(values)
                for w in range(words)}

    if name.startswith("ds_"):
        data = ", ".join(registers(8 + i * words) for i in range(len(operands)))
        program = (f"s_mov_b32 m0, -1; ds_write_b64 v1, v[2:3]; {name} {registers(4)}, v1, {data};"
                   "ds_read_b64 v[6:7], v1")
    else:
        program = (f"global_store_dwordx2 v1, v[2:3], s[0:1]; {name} {registers(4)}, v1, "
                   f"{registers(8, words * len(operands))}, s[0:1] RETURN; global_load_dwordx2 v[6:7], v1, s[0:1]")
    return Case(f"{name} {old:#x} {operands[0]:#x}", targets, before + program,
                {register: [value] for register, value in {**spread(4, [old]), **spread(6, [new])}.items()},
                {"exec": 1, **spread(2, [old]), **spread(8, operands)})


QUIET, SIGNALLING, DENORMAL = 0x7fc00001, 0x7f800001, 0x00000005
FLUSH = "s_setreg_imm32_b32 hwreg(1, 4, 2), 0;"
GLOBAL = GFX9 + RDNA
ATOMICS = [
    atomic_case(GLOBAL, "global_atomic_sub_x2", 1 << 32, [1], 0xffffffff),
    atomic_case(GLOBAL, "global_atomic_smin", 5, [-3], -3),
    atomic_case(GLOBAL, "global_atomic_umin", 5, [-3], 5),
    atomic_case(GLOBAL, "global_atomic_inc", 5, [5], 0),
    atomic_case(GLOBAL, "global_atomic_dec", 0, [5], 5),
    atomic_case(GLOBAL, "global_atomic_cmpswap_x2", 7 << 32, [9, 7 << 32], 9),
    atomic_case(["gfx1030"] + GFX11, "global_atomic_csub", 5, [7], 0),
    atomic_case(GFX12, "global_atomic_cond_sub_u32", 5, [7], 5),
    atomic_case(CDNA[1:] + GFX11, "global_atomic_add_f32", DENORMAL, [DENORMAL], 0),
    atomic_case(GFX12, "global_atomic_add_f32", DENORMAL, [DENORMAL], 10),
    atomic_case(CDNA[1:], "global_atomic_add_f64", 1, [2], 3),
    atomic_case(CDNA[1:] + GFX12, "global_atomic_pk_add_f16", 0x68003c00, [0x3c003800], 0x68003e00),  # 2048 + 1 ties
    atomic_case(CDNA[2:] + GFX12, "global_atomic_pk_add_bf16", 0x7f803f80, [0xff804000], 0xffc04040),
    atomic_case(GFX10 + GFX11, "global_atomic_fmax", f32(-0.0), [0], 0),
    atomic_case(GFX10 + GFX11, "global_atomic_fmin", QUIET, [f32(2)], f32(2)),
    atomic_case(GFX10 + GFX11, "global_atomic_fmin", f32(2), [SIGNALLING], QUIET),
    atomic_case(GFX12, "global_atomic_min_num_f32", f32(2), [SIGNALLING], f32(2)),
    atomic_case(GFX10 + GFX11, "global_atomic_fcmpswap", f32(-0.0), [f32(3), 0], f32(3)),
    atomic_case(GFX8 + GFX9 + GFX10, "ds_cmpst_rtn_b32", 4, [4, 9], 9),
    atomic_case(GFX11 + GFX12, "ds_cmpstore_rtn_b32", 4, [9, 4], 9),
    atomic_case(GFX8 + GFX9 + GFX10, "ds_cmpst_rtn_f32", QUIET, [QUIET, 0], QUIET),
    atomic_case(ALL, "ds_rsub_rtn_u64", 1, [1 << 32], 0xffffffff),
    atomic_case(ALL, "ds_mskor_rtn_b32", 0xff, [0x0f, 0x102], 0x1f2),
    atomic_case(ALL[:-1], "ds_wrap_rtn_b32", 3, [4, 10], 13),
    atomic_case(ALL, "ds_add_rtn_f32", DENORMAL, [DENORMAL], 10),
    atomic_case(ALL, "ds_add_rtn_f32", DENORMAL, [1], 0, before=FLUSH),
    atomic_case(ALL[:-1], "ds_max_rtn_f32", DENORMAL, [f32(-1)], DENORMAL, before=FLUSH),
    atomic_case(GFX12, "ds_max_num_rtn_f32", DENORMAL, [f32(-1)], 0, before=FLUSH),
]

CASES = {"scalar": SCALAR, "flat": FLAT, "buffer": BUFFER, "format": FORMATS, "lds": LDS, "lanes": LANES,
         "atomic": ATOMICS}
