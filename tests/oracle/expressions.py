"""Random typed expressions in OpenCL C, each with exactly one right answer. See prelude.cl for the macros."""

import random
from dataclasses import dataclass
from typing import Optional


@dataclass(frozen=True)
class Type:
    name: str
    bits: int  # of an element
    kind: str  # as numpy has it: "i", "u" or "f"
    count: int = 1

    @property
    def element(self) -> "Type":
        return next(t for t in SCALARS if (t.bits, t.kind) == (self.bits, self.kind))

    @property
    def unsigned(self) -> "Type":
        return next(t for t in SCALARS if (t.bits, t.kind) == (self.bits, "u"))

    def __str__(self) -> str:
        return self.name


_NAMES = {8: "char", 16: "short", 32: "int", 64: "long"}
INTEGERS = [Type(prefix + name, bits, prefix or "i") for bits, name in _NAMES.items() for prefix in ("", "u")]
FLOATS = [Type("half", 16, "f"), Type("float", 32, "f"), Type("double", 64, "f")]
SCALARS = INTEGERS + FLOATS
VECTORS = [Type("uchar4", 8, "u", 4), Type("short2", 16, "i", 2), Type("ushort2", 16, "u", 2),
           Type("half2", 16, "f", 2), Type("float2", 32, "f", 2)]
UINT, ULONG = INTEGERS[5], INTEGERS[7]

# In a form, {a}, {b} and {c} are operands of the result's type T, whose unsigned twin is U; {k} is a constant of T, {n}
# and {m} are bit counts, {i} is any integer and {p} a condition. A form that is listed twice comes twice as often.
_ARITHMETIC = ["{a} + {b}", "{a} - {b}", "{a} * {b}", "{a} * {b} + {c}", "-{a}"]
_BITWISE = ["{a} & {b}", "{a} | {b}", "{a} ^ {b}", "~{a}", "{a} << {n}", "{a} >> {n}", "{a} << {b}", "{a} >> {b}"]
_BOUNDED = [f"ELEMENTWISE({name}, {{a}}, {{b}})" for name in ("min", "max", "add_sat", "sub_sat")]
_INTEGER = 2 * _ARITHMETIC + _BITWISE + _BOUNDED + [
    "{a} / DIVISOR({T}, {b})", "{a} % DIVISOR({T}, {b})", "{a} / DIVISOR({T}, {k})", "{a} % DIVISOR({T}, {k})",
    "{p} ? {a} : {b}", "{a} + {p}", "{a} - {p}", "{a} + {b} + {c}", "({a} << {n}) + {b}", "({a} << {n}) | {b}",
    "({a} >> {n}) & ((({U})1 << {m}) - 1)", "({T})({a} << {n}) >> {m}", "({a} & {k}) | ({b} & ~{k})", "{a} & ~{b}",
    "({T})(short){a} * (short){b} + {c}", "~({a} ^ {b})",
    "ELEMENTWISE(min, ELEMENTWISE(max, {a}, {k}), {b})", "ELEMENTWISE(max, ELEMENTWISE(max, {a}, {b}), {c})",
    "ELEMENTWISE(popcount, ({U}){a})", "ELEMENTWISE(bitreverse, ({U}){a})", "ELEMENTWISE(fshr, {a}, {b}, {c})",
    "__builtin_clzg(({U}){a}, 99)", "__builtin_ctzg(({U}){a}, 99)", "__builtin_bswap32({a})",
    "((ulong)(uint){a} * (uint){b}) >> 32", "((long)(int){a} * (int){b}) >> 32", "(long)(int){a} * (int){b} + {c}",
]
# LLVM 22 miscompiles these two at some widths: it drops the masks of a 64-bit product, and counts the leading zeros of
# a byte or a half word as if it were a word.
_UP_TO_32_BITS = ["({a} & 0xffffff) * ({b} & 0xffffff) + {c}"]
_FROM_32_BITS = ["__builtin_clzg(({U}){a}, -1)"]
# Adding zero hides which of two zeros was the lesser.
_EXTREMES = [f"ELEMENTWISE({name}, {{a}}, {{b}}) + ({{T}})0" for name in ("minnum", "maxnum")]
_FLOAT = 2 * _ARITHMETIC + _EXTREMES + [
    "{a} / {b}", "{p} ? {a} : {b}", "{a} * ({T})0.5", "ELEMENTWISE(abs, {a}) - {b}", "ELEMENTWISE(sqrt, {a})",
    "ELEMENTWISE(minnum, ELEMENTWISE(maxnum, {a}, ({T})0), ({T})1) + ({T})0", "ELEMENTWISE(ldexp, {a}, (int)(char){i})",
    "ELEMENTWISE(copysign, {a}, ({T})(int){i})",
    *(f"ELEMENTWISE({name}, {{a}})" for name in ("floor", "ceil", "trunc", "rint", "round")),
]
_FUSED = ["ELEMENTWISE(fma, {a}, {b}, {c})", "ELEMENTWISE(fma, -{a}, {k}, {c})"]
_COMPARISONS = ["{a} < {b}", "{a} <= {b}", "{a} > {k}", "{a} >= {b}", "{a} == {b}", "{a} != {b}", "!({a} < {b})"]
_CLASSES = ["__builtin_isnan({a})", "__builtin_isinf({a})", "__builtin_isnormal({a})", "__builtin_isfinite({a})"]


def forms_for(t: Type) -> list[str]:
    if t.count > 1:
        return _ARITHMETIC + (_EXTREMES if t.kind == "f" else _BITWISE + _BOUNDED) + ["{a} < {b} ? {c} : {k}"]
    if t.kind != "f":
        return _INTEGER + (_UP_TO_32_BITS if t.bits <= 32 else []) + (_FROM_32_BITS if t.bits >= 32 else [])
    return _FLOAT + (_FUSED if t.bits > 16 else [])  # the host may round a fused half twice


class Expressions:
    """Over the variables in `scope`."""

    def __init__(self, rng: random.Random, scope: dict[str, Type]):
        self.rng, self.scope = rng, scope

    def constant(self, t: Type) -> str:
        rng = self.rng
        if t.count > 1:
            return f"({t})({', '.join(self.constant(t.element) for _ in range(t.count))})"
        if t.kind == "f":
            value = rng.choice([rng.choice([0.0, 0.5, 1.0, 2.0, 4.0]), rng.uniform(0, 9), 2.0 ** rng.randint(-20, 20)])
            return f"({t}){rng.choice(['', '-'])}{value.hex()}"
        power = 1 << rng.randrange(t.bits)
        return f"({t}){rng.choice([rng.randint(-16, 70), rng.getrandbits(t.bits), power, power - 1]) % (1 << t.bits)}ul"

    def converted(self, t: Type, text: str, source: Type) -> str:
        if source == t:
            return text
        if source.count > 1:
            return self.converted(t, f"({text}).s{self.rng.randrange(source.count)}", source.element)
        if t.count > 1:
            rest = [self.leaf(t.element) for _ in range(t.count - 1)]
            return f"({t})({', '.join([self.converted(t.element, text, source), *rest])})"
        if source.kind != "f" or t.kind == "f":
            return f"({t})({text})"
        if self.rng.random() < 0.5:
            return f"({t})BITS({source.unsigned}, {source}, {text})"
        limit = float(1 << (t.bits - (t.kind == "i")))
        return f"TO_INTEGER({t}, {source}, {text}, ({source}){-limit if t.kind == 'i' else -1.0}, ({source}){limit})"

    def leaf(self, t: Type) -> str:
        alike = [name for name, its in self.scope.items() if its == t]
        name = self.rng.choice(alike if alike and self.rng.random() < 0.7 else list(self.scope))
        return self.converted(t, name, self.scope[name])

    def any_type(self, choices: Optional[list[Type]] = None) -> Type:
        """Mostly one that is in use, so that values are not converted at every step."""
        choices = choices or SCALARS
        in_use = [t for t in self.scope.values() if t in choices]
        return self.rng.choice(in_use if in_use and self.rng.random() < 0.8 else choices)

    def condition(self, depth: int) -> str:
        rng = self.rng
        if depth > 0 and rng.random() < 0.25:
            return f"({self.condition(depth - 1)} {rng.choice(['&&', '||', '^'])} {self.condition(depth - 1)})"
        t = self.any_type()
        forms = _COMPARISONS + (_CLASSES if t.kind == "f" else 3 * ["({a} >> {n}) & 1"])
        return f"({self.filled(rng.choice(forms), t, depth)})"

    def value(self, t: Type, depth: int) -> str:
        rng = self.rng
        if depth <= 0:
            return self.leaf(t)
        if rng.random() < 0.12:
            source = self.any_type(SCALARS + VECTORS)
            return self.converted(t, self.value(source, depth - 1), source)
        return f"({t})({self.filled(rng.choice(forms_for(t)), t, depth)})"

    def filled(self, form: str, t: Type, depth: int) -> str:
        rng = self.rng

        def operand() -> str:
            return f"({self.value(t, depth - rng.choice([1, 1, 2]))})"

        makers = {
            "a": operand,
            "b": lambda: f"({self.constant(t)})" if rng.random() < 0.25 else operand(),
            "c": operand,
            "k": lambda: f"({self.constant(t)})",
            "n": lambda: str(rng.randrange(t.bits)),
            "m": lambda: str(rng.randrange(t.bits)),
            "i": lambda: f"({self.leaf(self.any_type(INTEGERS))})",
            "p": lambda: self.condition(depth - 1),
        }
        return form.format(T=t, U=t.unsigned, **{key: make() for key, make in makers.items() if f"{{{key}}}" in form})
