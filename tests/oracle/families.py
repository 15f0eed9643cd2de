"""Calls of every family of built-in functions in libclc.

An expression sees a, b and c of its family's type T (U without a sign), a small int n, the work-item's number i in
its group, and `own` and `shared`: the group's GROUP elements of global and of local memory, which hold each item's c.
"""

from dataclasses import dataclass

GROUP = 64


@dataclass(frozen=True)
class Call:
    expression: str
    ulps: float = 0  # OpenCL's bound, which the host's library has too
    floor: float = 0  # where terms cancel, the error is relative to this


@dataclass(frozen=True)
class Family:
    name: str
    type: str
    calls: tuple[Call, ...]

    def __str__(self) -> str:
        return f"{self.name}-{self.type}"


def calls(ulps: float, *expressions: str, floor: float = 0) -> list[Call]:
    return [Call(expression, ulps, floor) for expression in expressions]


def of(arguments: str, names: str, prefix: str = "") -> list[str]:
    return [f"{prefix}{name}({arguments})" for name in names.split()]


def with_pointer(call: str, pointee: str) -> list[str]:
    """The result, and what came back through the pointer p."""
    return [f"({{ {pointee} p; {call}; }})", f"({{ {pointee} p; {call}; isfinite(a) ? p : 0; }})"]


X, Y = "(T4)(a, b, c, 1)", "(T4)(c, a, 2, b)"
TAME = "(isfinite({0}) ? fmin(fabs({0}), (T)6) + (T)0.25 : (T)1)"
# A few of libclc 22's functions are wrong at the edges, as they also are where clang folds a call of them: fma, fmod
# and remainder flush f32 denormals, pow overflows for a huge negative power, vstore_half rounds tiny values to zero in
# every mode, and mad_sat of longs saturates wrongly. Their arguments stay away from there.
A, B, C = (f"(fabs({name}) < (T)1e-6f || fabs({name}) > (T)1e6f ? (T)0.3f : {name})" for name in "abc")
P, Q, R = (TAME.format(name) for name in "abc")  # between 0.25 and 6.25

ROUNDING = [
    *calls(0, *of("a", "ceil floor rint round trunc fabs logb"), *of("a, b", "fdim fmin fmax maxmag minmag nextafter")),
    *calls(0, *of(f"{A}, {B}", "fmod remainder"), f"fma({A}, {B}, {C})"),
    *calls(0, "copysign(a, (T)n)", "ldexp(a, n)", "isnan(nan((U)i))"),
    *calls(0, "isfinite(a) && a != 0 ? ilogb(a) : 0", *with_pointer("frexp(a, &p)", "int")),
    *calls(0, *with_pointer("modf(a, &p)", "T"), *with_pointer(f"fract(n * {P}, &p)", "T")),
    *calls(0, f"({{ int p; remquo({P}, {Q}, &p) + p % 8; }})"),
    *calls(1, f"mad({P}, {Q}, {R})"), *calls(2.5, "a / b"), *calls(3, "sqrt(a)"), *calls(2, "rsqrt(a)", "cbrt(a)"),
]
EXPONENTIAL = [
    *calls(3, *of("a", "exp exp2 exp10 expm1 log log2 log10")), *calls(2, "log1p(a)"), *calls(4, "hypot(a, b)"),
    *calls(16, f"pow(a, {B})", "pown(a, n)", f"powr({P}, {B})", f"rootn({P}, n)", "erf(a)", "erfc(a)", f"tgamma({P})"),
    *calls(64, f"lgamma({P})", f"({{ int p; lgamma_r({P}, &p) * p; }})", floor=1),  # OpenCL gives no bound
]
TRIGONOMETRIC = [
    *calls(4, *of("a", "sin cos sinh cosh asin acos asinh acosh"), *with_pointer("sincos(a, &p)", "T")),
    *calls(5, *of("a", "tan tanh atan atanh asinpi acospi atanpi")), *calls(6, *of("a, b", "atan2 atan2pi")),
    *calls(4, *of(f"n * {P}", "sinpi cospi"), floor=1), *calls(6, f"tanpi({P} / 16)"),
]
# OpenCL bounds the half_ functions, and leaves the native_ ones to the device.
FAST = calls(8192, *(call for prefix in ("half_", "native_") for call in [
    *of(P, "cos sin exp exp2 exp10 log log2 log10 recip rsqrt sqrt", prefix), f"{prefix}tan({P} / 5)",
    *of(f"{P}, {Q}", "divide powr", prefix)]), floor=1)
COMMON = [
    *calls(0, f"clamp({P}, (T)1, (T)3)", f"max({P}, {Q})", f"min({P}, {Q})", "step(a, b)", "sign(a)"),
    *calls(2, "degrees(a)", "radians(a)"),
    *calls(16, f"mix({P}, {Q}, {R} / 8)", f"smoothstep((T)1, (T)5, {P})", floor=8),
]
U4, W4 = f"(T4)({P}, {Q}, {R}, 1)", f"(T4)({R}, -{P}, 2, {Q})"
GEOMETRIC = calls(16, f"dot({U4}, {W4})", f"cross({U4}, {W4}).y", floor=64) + calls(
    16, f"length({U4})", f"distance({U4}, {W4})", f"normalize({U4}).z")
FAST_GEOMETRIC = calls(8192, f"fast_length({U4})", f"fast_distance({U4}, {W4})", f"fast_normalize({U4}).z")
RELATIONAL = calls(
    0, *of("a, b", "isequal isnotequal isgreater isgreaterequal isless islessequal islessgreater isordered"),
    "isunordered(a, b)",
    *of("a", "isfinite isinf isnan isnormal signbit"), f"any(isless({X}, {Y}))", f"all(islessequal({X}, {Y}))",
    "select(a, b, (U)(n & 1))", f"select({X}, {Y}, isgreater({X}, {Y})).y", f"bitselect({P}, {Q}, {R})")
INTEGER = calls(
    0, *of("a", "abs clz popcount"), *of("a, b", "abs_diff add_sat sub_sat hadd rhadd max min mul_hi rotate"),
    *of("a, b, c", "mad_hi bitselect select"), "mad_sat((U)a, (U)b, (U)c)",
    "mad_sat((int)a, (int)b, (int)c)",
    "clamp(a, min(b, c), max(b, c))", "ctz(a)",
    "mul24((int)(short)a, (int)(short)b)", "mad24((uint)(uchar)a, (uint)(ushort)b, (uint)c)",
    "upsample((short)a, (ushort)b)", "upsample((uint)a, (uint)b) >> 7", f"add_sat({X}, {Y}).y",
    f"shuffle({X}, (U4)(n, i, 0, 1)).x", f"shuffle2({X}, {Y}, (U4)(n, i, 0, 1)).y")

MODES = ("_rte", "_rtz", "_rtp", "_rtn")
NARROW = ("char", "ushort", "int", "uint", "long")
FROM_FLOAT = calls(0, *(f"convert_{to}_sat{mode}(isnan(a) ? 0 : a)" for to in NARROW for mode in MODES),
                   *(f"convert_float{mode}(a)" for mode in MODES))
FROM_INTEGER = calls(0, *(f"convert_{to}_sat(a)" for to in NARROW),
                     *(f"as_int(convert_float{mode}(a))" for mode in MODES),
                     *(f"as_long(convert_double{mode}(a))" for mode in MODES))
VECTOR_DATA = calls(
    0, *(f"vload{size}(i % {GROUP // size - 1}, {space} + 1).s1" for size in (2, 3, 4, 8, 16)
         for space in ("own", "shared")),
    *(f"({{ if (i < 15) vstore4({X}, i, {space} + 1); SYNC; {space}[i]; }})" for space in ("own", "shared")),
    f"({{ T p[8] = {{0}}; vstore3({X}.xyz, n & 1, p); p[i % 8]; }})")
HALF_DATA = calls(
    0, *(f"({{ vstore_half{mode}({A}, i, (local half*)shared); vload_half(i, (local half*)shared); }})"
         for mode in ("", *MODES)),
    "({ vstorea_half2((T2)(a, b), i, (global half*)own); vloada_half2(i, (global half*)own).y; })")


def atomics(prefix: str) -> list[Call]:
    """Four work-items share a word where the order does not matter; elsewhere each has its own."""
    commuting = [(name, ", a") for name in "add sub min max and or xor".split()] + [("inc", ""), ("dec", "")]
    return calls(0, *(call for space in ("own", "shared") for call in [
        *(f"({{ {prefix}{name}({space} + i / 4{operand}); SYNC; {space}[i]; }})" for name, operand in commuting),
        f"({{ T old = {prefix}xchg({space} + i, a); old - {space}[i]; }})",
        f"({{ T old = {prefix}cmpxchg({space} + i, n & 1 ? c : b, a); old - {space}[i]; }})"]))


ATOMIC_WORDS = {"own": "(global atomic_int*)own", "shared": "(local atomic_int*)shared"}
C11_ATOMICS = calls(0, *(call for space, word in ATOMIC_WORDS.items() for call in [
    *(f"({{ atomic_fetch_{name}({word} + i / 4, a); SYNC; atomic_load({word} + i); }})"
      for name in "add sub min max and or xor".split()),
    f"({{ atomic_store({word} + i, a); atomic_exchange({word} + i, b) - {space}[i]; }})",
    f"({{ T p = n & 1 ? c : b; atomic_compare_exchange_strong({word} + i, &p, a) + p - {space}[i]; }})"]))
WORK_GROUP = calls(
    0, *of("n & 1", "global_id local_id group_id global_size local_size num_groups global_offset", "get_"),
    "get_work_dim()", f"shared[{GROUP - 1} - i]",
    "({ mem_fence(CLK_GLOBAL_MEM_FENCE); read_mem_fence(CLK_LOCAL_MEM_FENCE); write_mem_fence(CLK_LOCAL_MEM_FENCE); "
    "prefetch(own, 4); own[i ^ 1]; })",
    "({ event_t e = async_work_group_copy(shared, own + 7, 50, 0); wait_group_events(1, &e); SYNC; shared[i]; })",
    "({ event_t e = async_work_group_strided_copy(own, shared, 20, 3, 0); wait_group_events(1, &e); SYNC; own[i]; })")

REALS = ("float", "double")
FAMILIES = [Family(name, type, tuple(members)) for name, types, members in [
    ("rounding", REALS, ROUNDING),
    ("exponential", REALS, EXPONENTIAL),
    ("trigonometric", REALS, TRIGONOMETRIC),
    ("fast", ["float"], FAST + FAST_GEOMETRIC),
    ("common", REALS, COMMON + GEOMETRIC + RELATIONAL),
    ("integer", ["char", "ushort", "int", "uint", "long", "ulong"], INTEGER),
    ("conversion", REALS, FROM_FLOAT + HALF_DATA),
    ("conversion", ["long"], FROM_INTEGER),
    ("memory", ["uchar", "short", "int"], VECTOR_DATA + WORK_GROUP),
    ("atomic", ["int"], atomics("atomic_") + C11_ATOMICS),
    ("atomic", ["ulong"], atomics("atom_")),
] for type in types]
