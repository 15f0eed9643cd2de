"""Inputs of each kind that once crashed or hung lanewise."""

import struct

import numpy as np
import pytest

from fuzz.seeds import SAXPY, compiled


@pytest.mark.parametrize("text, cause", [
    ('{"a":' + "[" * 300_000 + "]" * 300_000 + ',"b":1,"c":2}', "nested more than 200 deep"),
    ("{" + ",".join(f'"{key}":0' for key in range(300_000)) + "}", "more than 4096 keys"),
], ids=["deep", "wide"])
def test_json_past_its_limits(lanewise, tmp_path, text, cause):
    (tmp_path / "saved.json").write_text(text)
    assert cause in lanewise.error("compare", "saved.json", "saved.json")


def test_an_array_header_whose_entries_run_together(lanewise, tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2, 3), [("a", "<u2")], order="F"))
    (tmp_path / "a.npy").write_bytes((tmp_path / "a.npy").read_bytes().replace(b")], ", b")]; "))
    assert "header has no 'fortran_order'" in lanewise.error("run", "-", "--arg", "@a.npy", stdin="s_nop 0")


def test_a_device_file_of_deeply_nested_tables(lanewise, tmp_path):
    (tmp_path / "card.toml").write_text("a." * 400_000 + "a = 1")
    assert "card.toml has more than 2000 dots" in lanewise.error("gpus", "card.toml")


def test_a_name_that_doubles_with_each_parameter_stays_mangled(lanewise):
    name = "_Z1f1AIiiE" + "".join("S_IS{0}_S{0}_E".format(np.base_repr(last, 36)) for last in range(60))
    assert f"does not define '{name}'" in lanewise.error("run", "-", stdin=f"s_mov_b32 s0, {name}@abs32@lo")


@pytest.mark.parametrize("flags, damaged", [("-c", False), ("-c -gz", False), ("-gz", False), ("-c", True)])
def test_damaged_debug_sections_cost_only_the_source_lines(lanewise, tmp_path, flags, damaged):
    (tmp_path / "k.cl").write_text("kernel void first() {}\nkernel void second(global int* p) {\n  *p = 1;\n}\n")
    elf = bytearray(compiled(tmp_path / "k.cl", "gfx90a", "-g", "-ffunction-sections", *flags.split()))
    first, count = struct.unpack_from("<40xQ12xH", elf)
    headers = range(first, first + 64 * count, 64)
    for header in headers:
        kind, target = struct.unpack_from("<4xI36xI", elf, header)
        if damaged and kind == 4 and not elf[headers[target] + 8] & 2:  # relocations of what is not loaded
            elf[header + 56] = 1  # the size of each
    (tmp_path / "k.o").write_bytes(elf)
    said = lanewise("run", "k.o", "--kernel", "second", "--arg", "null", status=1)
    assert ("k.cl:3" in said.stdout + said.stderr) != damaged


@pytest.mark.parametrize("forms", [b"\x01\x01\x1f", b"\x01\x1f\x02\x0f"], ids=["directories", "files"])
def test_a_line_table_with_an_unknown_form(lanewise, tmp_path, forms):
    (tmp_path / "k.cl").write_text("kernel void k(global int* p) {\n  *p = 1;\n}\n")
    elf = bytearray(compiled(tmp_path / "k.cl", "gfx90a", "-gdwarf-5"))
    opcode_lengths = elf.index(bytes([0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1]))
    elf[elf.index(forms, opcode_lengths + 12) + len(forms) - 1] = 0x7E
    (tmp_path / "k.o").write_bytes(elf)
    said = lanewise("run", "k.o", "--arg", "null", status=1)
    assert "write of 4 bytes" in said.stdout + said.stderr and "k.cl" not in said.stdout + said.stderr


@pytest.mark.parametrize("preload, inherited", [("libasan.so.0", ""), ("libm.so.6", "libm.so.6")])
def test_a_compiler_does_not_inherit_asan(lanewise, tmp_path, preload, inherited):
    (tmp_path / "clang").write_text('#!/bin/sh\necho "[$LD_PRELOAD]"\nexit 1')
    (tmp_path / "clang").chmod(0o755)
    variables = {"LANEWISE_CLANG": "./clang", "LD_PRELOAD": preload, "ASAN_OPTIONS": "verify_asan_link_order=0"}
    assert f"[{inherited}]" in lanewise.error("run", SAXPY, env=variables)
