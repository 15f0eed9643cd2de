#include "cli/work.h"

namespace lanewise::cli {

Command run_command() {
  return work_command("run", "compute the results, as fast as possible", R"(
# Compile a kernel for a card, run it, and print a buffer
lanewise run examples/saxpy.cl --gpu mi300x --block 8 \
    --arg y=zeros:f32:8 --arg iota:f32:8 --arg f32:2.5 --arg u32:8 --print y

# Run a code object on NumPy arrays, and check the result
lanewise run saxpy.hsaco --grid 4096 --block 256 --arg y=@y.npy --arg @x.npy \
    --arg f32:2.5 --arg u32:1048576 --save y=out.npy --expect y=reference.npy --rtol 1e-6

# Try an instruction
echo 'v_mul_u32_u24 v1, v0, v0' | lanewise run - --set v0=lane

# Run an unmodified HIP program
lanewise run --gpu rx7900xtx -- ./my-program
)");
}

}  // namespace lanewise::cli
