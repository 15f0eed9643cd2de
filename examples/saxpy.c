/* Compiles a kernel for an MI300X, checks it on this program's own arrays, and asks how long the card would take. */
#include <lanewise.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1024 };

static const char source[] =
    "kernel void saxpy(global float* y, global const float* x, float a) {\n"
    "  y[get_global_id(0)] += a * x[get_global_id(0)];\n"
    "}\n";

static void must(lanewise_error* error) {
  if (!error) return;
  fprintf(stderr, "%s\n", lanewise_error_message(error));
  exit(1);
}

int main(void) {
  static float x[N], y[N];
  for (int i = 0; i < N; ++i) x[i] = (float)i;
  const float a = 2.5f;

  lanewise_gpu* gpu;
  lanewise_module* module;
  lanewise_kernel* kernel;
  must(lanewise_open("mi300x", NULL, &gpu));
  must(lanewise_load_memory(gpu, "saxpy.cl", source, strlen(source), NULL, &module, NULL));
  must(lanewise_find_kernel(module, "saxpy", &kernel));

  lanewise_address on_gpu_x, on_gpu_y;
  must(lanewise_map(gpu, x, sizeof x, "x", LANEWISE_READ_ONLY, &on_gpu_x));
  must(lanewise_map(gpu, y, sizeof y, "y", 0, &on_gpu_y));
  const lanewise_argument arguments[] = {LANEWISE_ARGUMENT(on_gpu_y), LANEWISE_ARGUMENT(on_gpu_x),
                                         LANEWISE_ARGUMENT(a)};
  const lanewise_launch launch = {{N / 256, 1, 1}, {256, 1, 1}, arguments, 3, NULL};
  must(lanewise_check(kernel, &launch, NULL));
  printf("y[1000] = %g\n", y[1000]);

  lanewise_report* report;
  double seconds;
  must(lanewise_profile(kernel, &launch, &report));
  must(lanewise_report_number(report, "launches/0/timing/seconds", &seconds));
  printf("modelled time: %.1f us\n", seconds * 1e6);

  lanewise_report_free(report);
  lanewise_unload(module);
  lanewise_close(gpu);
  return 0;
}
