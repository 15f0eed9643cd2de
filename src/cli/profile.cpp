#include "cli/work.h"

namespace lanewise::cli {

Command profile_command() {
  return work_command("profile", "run, and report time, counters and the bottleneck on that GPU", R"(
# How long would this take on an MI300X?
lanewise profile examples/saxpy.cl --gpu mi300x --grid 4096 --block 256 \
    --arg zeros:f32:1048576 --arg iota:f32:1048576 --arg f32:2.5 --arg u32:1048576
)",
                      {"Timing",
                       {{"--exact", "", "time every workgroup, not a sample of a large grid"},
                        {"--clock-mhz", "N", "the clock that the card sustains; by default its top clock"},
                        {"--cache-state", "cold|warm", "warm, the default, is as if the same launch had just run"}}});
}

}  // namespace lanewise::cli
