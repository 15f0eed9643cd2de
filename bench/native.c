// The suite's algorithms in plain C, in forms that clang vectorises. Each takes the number of work-items along x, and
// then its kernel's arguments.
#include <math.h>
#include <stdint.h>

typedef uint32_t u32;
enum { LANES = 32 };
#define EACH(i, n) for (long i = 0; i < (n); ++i)

void saxpy(long items, float* restrict out, const float* x, const float* y, float a, u32 n) {
  EACH(i, n) out[i] = a * x[i] + y[i];
}

void sgemm(long items, float* restrict c, const float* a, const float* b, u32 n) {
  EACH(row, n) EACH(k, n) EACH(column, n) c[row * n + column] += a[row * n + k] * b[k * n + column];
}

void reduce(long items, u32* restrict sums, const u32* values) {
  EACH(group, items / 256) EACH(i, 256) sums[group] += values[group * 256 + i];
}

void histogram(long items, u32* restrict bins, const uint8_t* bytes, u32 n) { EACH(i, n) ++bins[bytes[i]]; }

void mandelbrot(long items, u32* restrict counts, float step, u32 width, u32 limit) {
#pragma clang fp contract(off)
  EACH(run, width * width / LANES) {
    float x[LANES] = {}, y[LANES] = {}, cy = (int)(run * LANES / width) * step - 1.5f;
    u32 count[LANES] = {}, any = 1;
    for (u32 trip = 0; any && trip < limit; ++trip) {
      const int left = run * LANES % width;
      any = 0;
#pragma clang loop vectorize(enable) unroll(disable)
      for (int i = 0; i < LANES; ++i) {
        const u32 stays = (count[i] == trip) & (x[i] * x[i] + y[i] * y[i] <= 4.0f);
        const float next_x = x[i] * x[i] - y[i] * y[i] + ((left + i) * step - 2.0f);
        y[i] = 2.0f * x[i] * y[i] + cy;
        x[i] = next_x;
        count[i] += stays;
        any |= stays;
      }
    }
    EACH(i, LANES) counts[run * LANES + i] = count[i];
  }
}

void nbody(long items, float (*restrict forces)[4], const float (*bodies)[4], u32 n) {
#pragma clang fp reassociate(on)
  EACH(i, n) {
    float fx = 0, fy = 0, fz = 0;
    EACH(j, n) {
      const float dx = bodies[j][0] - bodies[i][0], dy = bodies[j][1] - bodies[i][1], dz = bodies[j][2] - bodies[i][2];
      const float inverse = 1 / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
      const float pull = bodies[j][3] * inverse * inverse * inverse;
      fx += dx * pull, fy += dy * pull, fz += dz * pull;
    }
    forces[i][0] = fx, forces[i][1] = fy, forces[i][2] = fz;
  }
}

void stencil(long items, double* restrict out, const double* in, u32 n) {
  EACH(y, n) {
    const long row = y * n;
    const int edge = y == 0 || y == n - 1;
    if (edge) EACH(x, n) out[row + x] = in[row + x];
    for (long i = row + 1; !edge && i < row + n - 1; ++i) out[i] = 0.2 * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
    out[row] = in[row], out[row + n - 1] = in[row + n - 1];
  }
}

void spmv(long items, float* restrict y, const u32* starts, const u32* columns, const float* values, const float* x) {
  EACH(row, items) for (u32 k = starts[row]; k < starts[row + 1]; ++k) y[row] += values[k] * x[columns[k]];
}

#define MIX(a, b, d, bits) s[a][i] += s[b][i], s[d][i] = __builtin_rotateleft32(s[d][i] ^ s[a][i], bits);
#define QUARTER(a, b, c, d) MIX(a, b, d, 16) MIX(c, d, b, 12) MIX(a, b, d, 8) MIX(c, d, b, 7)

void chacha(long items, u32* restrict digests, u32 double_rounds) {
  EACH(run, items / LANES) {
    u32 s[16][LANES];
    EACH(word, 16) EACH(i, LANES) s[word][i] = (run * LANES + i) * 16 + word;
    EACH(round, double_rounds) EACH(i, LANES) {
      QUARTER(0, 4, 8, 12) QUARTER(1, 5, 9, 13) QUARTER(2, 6, 10, 14) QUARTER(3, 7, 11, 15)
      QUARTER(0, 5, 10, 15) QUARTER(1, 6, 11, 12) QUARTER(2, 7, 8, 13) QUARTER(3, 4, 9, 14)
    }
    EACH(word, 16) EACH(i, LANES) digests[run * LANES + i] ^= s[word][i];
  }
}

void softmax(long items, float* restrict out, const float* in, u32 columns) {
#pragma clang fp reassociate(on)
  EACH(row, items / 128) {
    const float* scores = in + row * columns;
    float peak = -INFINITY, sum = 0;
    EACH(i, columns) peak = fmaxf(peak, scores[i]);
    EACH(i, columns) sum += expf(scores[i] - peak);
    EACH(i, columns) out[row * columns + i] = expf(scores[i] - peak) / sum;
  }
}

// The core's peak: independent fused multiply-adds in registers, at the widest that the host has. Returns how many.
#ifdef __AVX512F__
typedef float Widest __attribute__((vector_size(64)));
#else
typedef float Widest __attribute__((vector_size(32)));
#endif

__attribute__((min_vector_width(512))) long peak(float* out, long steps) {
  Widest x[12], factor = (Widest){} + out[0], one = (Widest){} + 1;
  EACH(i, 12) x[i] = one * (float)i;
  EACH(step, steps) EACH(i, 12) x[i] = __builtin_elementwise_fma(x[i], factor, one);
  EACH(i, 12) EACH(lane, sizeof(Widest) / 4) out[0] += x[i][lane];
  return steps * 12 * (sizeof(Widest) / 4);
}
