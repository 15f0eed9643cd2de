// Calls that are not inlined, on a private array that is indexed by data, and so lives in scratch.
#define SLOTS 64

__attribute__((noinline)) uint mix(uint x) { return (x ^ x >> 15) * 0x2c1b3c6d + 1; }
__attribute__((noinline)) uint count(private uint* table, uint x) { return table[x >> 26] += x; }

kernel void calls(global uint* out, uint steps) {
  uint table[SLOTS], x = get_global_id(0);
  for (uint i = 0; i < SLOTS; ++i) table[i] = i;
  for (uint i = 0; i < steps; ++i) x = mix(count(table, mix(x)));
  out[get_global_id(0)] = x;
}
