"""Seeded random OpenCL C programs, for one workgroup each, whose results do not depend on the order of work-items."""

import random

import numpy as np

from oracle.expressions import FLOATS, INTEGERS, SCALARS, UINT, ULONG, VECTORS, Expressions, Type

ITEMS = 80  # two waves and a half, or one and a quarter
VARIABLES = 5
ROWS_OF_A_TYPE = 4  # of input
# A program's results are rows of ITEMS 64-bit words: one for each variable, and these.
OWN_ROW, COMMON_ROW, RESULT_ROWS = VARIABLES, VARIABLES + 1, VARIABLES + 2

TYPES = SCALARS + VECTORS
COMMON_TYPES = TYPES + INTEGERS[4:] + INTEGERS[4:6] + FLOATS[1:] + FLOATS[1:2]
ATOMIC_TYPES = INTEGERS[4:]
# Each gives the same result in any order, as long as a word sees only one of them.
COMMUTING = ["add", "sub", "min", "max", "and", "or", "xor"]


def sample(rng: np.random.Generator, t: Type, count: int) -> np.ndarray:
    """Ordinary values of a type's elements, mixed with those at its edges."""
    dtype = np.dtype(f"{t.kind}{t.bits // 8}")
    if t.kind == "f":
        info = np.finfo(dtype)
        edges = np.array([0, 0.5, 1, 1.5, 2.5, info.max, info.tiny, info.smallest_subnormal, np.inf, np.nan], dtype)
        edges = np.concatenate([edges, -edges])
        wide = np.ldexp(rng.uniform(-1, 1, count), rng.integers(info.minexp - info.nmant, info.maxexp, count))
        values = np.where(rng.random(count) < 0.15, wide, rng.normal(0, 30, count)).astype(dtype)
    else:
        top = 1 << (t.bits - 1)
        edges = np.array([0, 1, 2, top - 1, top, 2 * top - 1, 2 * top - 2], f"u{t.bits // 8}").view(dtype)
        values = np.frombuffer(rng.bytes(count * t.bits // 8), dtype)
        values = values >> (rng.integers(0, t.bits, count) * rng.integers(0, 2, count)).astype(dtype)
    return np.where(rng.random(count) < 0.15, rng.choice(edges, count), values)


def inputs(seed: int) -> np.ndarray:
    """ROWS_OF_A_TYPE rows of 64-bit words for each type."""
    rng = np.random.default_rng(seed)
    return np.concatenate([sample(rng, t, ROWS_OF_A_TYPE * ITEMS * 64 // t.bits).view(np.uint64) for t in TYPES])


class Program:
    """`text` defines the function program_SEED, and those that it calls."""

    def __init__(self, seed: int):
        self.rng = rng = random.Random(seed)
        self.seed = seed
        self.names = 0
        self.functions: list[str] = []
        palette = [rng.choice(COMMON_TYPES) for _ in range(3)]
        self.variables = {f"v{i}": rng.choice(palette) for i in range(VARIABLES)}
        self.e = Expressions(rng, dict(self.variables))

        lines = [f"{t} {name} = {self.input(t)};" for name, t in self.variables.items()]
        for _ in range(rng.randint(4, 7)):
            lines += rng.choices([self.statement, self.exchange, self.local_atomics], [12, 1, 0.5])[0](2)
        for row, (name, t) in enumerate(self.variables.items()):
            lines.append(f"OUTPUT(ulong, {row}, item) = {self.as_bits(name, t)};")
        self.text = "\n".join([*self.functions, f"PROGRAM program_{seed}(PARAMETERS) {{", *indented(lines), "}\n"])

    def fresh(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def input(self, t: Type) -> str:
        """Some are the same for every work-item, which gives the scalar unit work."""
        row = TYPES.index(t) * ROWS_OF_A_TYPE + self.rng.randrange(ROWS_OF_A_TYPE)
        return f"INPUT({t}, {row}, {self.rng.randrange(ITEMS) if self.rng.random() < 0.3 else 'item'})"

    def as_bits(self, text: str, t: Type) -> str:
        if t.count > 1:
            return " | ".join(f"{self.as_bits(f'{text}.s{i}', t.element)} << {i * t.bits}" for i in range(t.count))
        return f"(ulong)BITS({t.unsigned}, {t}, {text})" if t.kind == "f" else f"(ulong)({t.unsigned}){text}"

    def index(self, size: int) -> str:
        return f"{self.e.leaf(UINT)} % {size}u"

    def update(self, text: str, t: Type) -> str:
        """Mixes a value into a variable, so that earlier work still shows."""
        alike = [name for name, its in self.variables.items() if its == t]
        name = self.rng.choice(alike or list(self.variables))
        return f"{name} {self.rng.choice(['+=', '-='])} {self.e.converted(self.variables[name], text, t)};"

    def statement(self, depth: int) -> list[str]:
        kinds = [self.assignment, self.branch, self.loop, self.switch, self.array, self.call, self.own_memory,
                 self.global_atomic]
        nested = 1 if depth > 0 else 0
        return self.rng.choices(kinds, [10, 2 * nested, 1.5 * nested, 0.5 * nested, 1, 1, 1, 0.7])[0](depth - 1)

    def block(self, depth: int) -> list[str]:
        return indented([line for _ in range(self.rng.choice([1, 1, 2])) for line in self.statement(depth)])

    def assignment(self, depth: int) -> list[str]:
        name, t = self.rng.choice(list(self.variables.items()))
        return [f"{name} {self.rng.choice(['=', '+=', '-='])} {self.e.value(t, 2)};"]

    def branch(self, depth: int) -> list[str]:
        otherwise = ["} else {", *self.block(depth)] if self.rng.random() < 0.5 else []
        return [f"if {self.e.condition(1)} {{", *self.block(depth), *otherwise, "}"]

    def loop(self, depth: int) -> list[str]:
        i, count = self.fresh("i"), self.index(self.rng.choice([4, 7]))
        self.e.scope[i] = UINT
        body = self.block(depth)
        if self.rng.random() < 0.5:
            body += [f"  if {self.e.condition(0)} {self.rng.choice(['break', 'continue'])};", *self.block(0)]
        del self.e.scope[i]
        return [f"for (uint {i} = {count}; {i} < 7; ++{i}) {{", *body, "}"]

    def switch(self, depth: int) -> list[str]:
        lines = [f"switch ({self.index(4)}) {{"]
        for case in range(3):
            lines += [f"case {case}: {{", *self.block(0), "}" + self.rng.choice([" break;", " break;", ""])]
        return [*lines, "}"]

    def array(self, depth: int) -> list[str]:
        """Small ones end up in registers, large ones in scratch memory."""
        t, size = self.e.any_type(TYPES), self.rng.choice([3, 4, 8, 16, 37])
        array, i = self.fresh("array"), self.fresh("i")
        step = f"({t})({t.element}){i}"
        return ["{", *indented([
            f"{'volatile ' if self.rng.random() < 0.3 else ''}{t} {array}[{size}], first = {self.e.leaf(t)};",
            *(["#pragma nounroll"] if size > 8 else []),
            f"for (uint {i} = 0; {i} < {size}; ++{i}) {array}[{i}] = first + {step};",
            f"{array}[{self.index(size)}] = {self.e.value(t, 1)};",
            self.update(f"{array}[{self.index(size)}]", t),
        ]), "}"]

    def call(self, depth: int) -> list[str]:
        """The pointer is generic, so the function reaches private, local or global memory by a flat address."""
        result, pointee = self.e.any_type(TYPES), self.e.any_type(INTEGERS)
        parameters = {f"p{i}": self.e.any_type(TYPES) for i in range(self.rng.randint(1, 3))}
        inner = Expressions(self.rng, {**parameters, "(*pointer)": pointee})
        name = self.fresh(f"function_{self.seed}_")
        self.functions += [
            f"CALLED {result} {name}({pointee}* pointer, {', '.join(f'{t} {p}' for p, t in parameters.items())}) {{",
            f"  if {inner.condition(0)} *pointer += {inner.value(pointee, 1)};",
            f"  return {inner.value(result, 1)};",
            "}",
        ]
        place = self.rng.choice(["own", f"OUTPUT({pointee}, {OWN_ROW}, item)", f"SHARED({pointee}, item)"])
        return ["{", *indented([
            f"{pointee} own;",
            f"{place} = {self.e.leaf(pointee)};",
            f"{result} result = {name}(&{place}, {', '.join(self.e.leaf(t) for t in parameters.values())});",
            self.update("result", result),
            self.update(place, pointee),
        ]), "}"]

    def own_memory(self, depth: int) -> list[str]:
        """A gather from the inputs, or a part of the work-item's own word of the results."""
        if self.rng.random() < 0.5:
            t = self.e.any_type(TYPES)
            return [self.update(f"INPUT({t}, {TYPES.index(t) * ROWS_OF_A_TYPE}, {self.index(ITEMS)})", t)]
        stored, loaded = self.rng.choice(INTEGERS), self.rng.choice(INTEGERS)
        return [
            f"(&OUTPUT({stored}, {OWN_ROW}, item))[{self.index(64 // stored.bits)}] = {self.e.value(stored, 1)};",
            self.update(f"(&OUTPUT({loaded}, {OWN_ROW}, item))[{self.rng.randrange(64 // loaded.bits)}]", loaded),
        ]

    def global_atomic(self, depth: int) -> list[str]:
        t, operation = self.rng.choice(ATOMIC_TYPES), self.rng.choice(COMMUTING)
        if self.rng.random() < 0.5:
            column = 2 * (COMMUTING.index(operation) * len(ATOMIC_TYPES) + ATOMIC_TYPES.index(t))
            word = f"OUTPUT({t}, {COMMON_ROW}, {column} + {self.rng.choice(['0', self.index(2)])})"
            return [f"__atomic_fetch_{operation}(&{word}, {self.e.leaf(t)}, __ATOMIC_RELAXED);"]
        # What an atomic returns is certain only where nobody else writes.
        function = self.rng.choice([f"fetch_{operation}", "exchange_n", "fetch_nand"])
        order = self.rng.choice(["__ATOMIC_RELAXED", "__ATOMIC_SEQ_CST"])
        return [self.update(f"__atomic_{function}(&OUTPUT({t}, {OWN_ROW}, item), {self.e.leaf(t)}, {order})", t)]

    def exchange(self, depth: int) -> list[str]:
        t = self.e.any_type(TYPES)
        store, load = f"SHARED({t}, item) = {self.e.value(t, 1)};", f"SHARED({t}, {self.index(ITEMS)})"
        if self.rng.random() < 0.3:
            store = f"SHARED(uint4, item) = (uint4)({', '.join(self.e.leaf(UINT) for _ in range(4))});"
            load, t = f"({{ uint4 q = SHARED(uint4, {self.index(ITEMS)}); q.x + q.y * 3 - (q.z ^ q.w); }})", UINT
        return [store, "BARRIER();", self.update(load, t), "BARRIER();"]

    def local_atomics(self, depth: int) -> list[str]:
        t, operation = self.rng.choice(ATOMIC_TYPES), self.rng.choice(COMMUTING)
        return [
            f"SHARED(ulong, item) = {self.e.leaf(ULONG)};",
            "BARRIER();",
            f"if {self.e.condition(0)}",
            f"  __atomic_fetch_{operation}(&SHARED({t}, {self.index(16)}), {self.e.leaf(t)}, __ATOMIC_RELAXED);",
            "BARRIER();",
            self.update(f"SHARED({t}, item % 16)", t),
            "BARRIER();",
        ]


def indented(lines: list[str]) -> list[str]:
    return ["  " + line for line in lines]


def batch_source(seeds: range) -> str:
    """One kernel, whose workgroup n runs the program of the nth seed."""
    cases = [f"    case {n}: program_{seed}(item, in, out, shared); break;" for n, seed in enumerate(seeds)]
    dispatch = ["PROGRAM run_item(uint program, PARAMETERS) {", f"  out += program * {RESULT_ROWS} * ITEMS;",
                "  switch (program) {", *cases, "  }", "}\n"]
    return "\n".join([*(Program(seed).text for seed in seeds), *dispatch])
