#include "target/gpu.h"

#include <gtest/gtest.h>

namespace lanewise::target {
namespace {

TEST(Gpu, IsFoundByCardTargetOrGeneration) {
  const struct {
    const char *given, *card, *target;
  } cases[] = {
      {"mi300x", "mi300x", "gfx942"},
      {"RX 7900 XTX", "rx7900xtx", "gfx1100"},
      {"AMD Radeon RX Vega 64", "vega64", "gfx900"},
      {"R9 380", "r9-380", "gfx802"},
      {"gfx802", "r9-380", "gfx802"},
      {"gfx803", "r9-nano", "gfx803"},
      {"gfx942:sramecc+:xnack-", "mi300x", "gfx942"},
      {"gfx1031", "rx6900xt", "gfx1031"},
      {"gfx11-generic", "rx7900xtx", "gfx11-generic"},
      {"RDNA 3.5", "radeon8060s", "gfx1151"},
      {"cdna", "mi100", "gfx908"},
  };
  for (const auto& [given, card, target] : cases) {
    const Gpu gpu = find_gpu(given);
    EXPECT_EQ(gpu.name, card) << given;
    EXPECT_EQ(gpu.target->name, target) << given;
  }
}

TEST(Gpu, EveryTargetHasACardOfItsOwnGeneration) {
  for (const Target& target : targets()) {
    EXPECT_EQ(find_gpu(usual_gpu(target).name).target->isa, target.isa) << target.name;
  }
}

}  // namespace
}  // namespace lanewise::target
