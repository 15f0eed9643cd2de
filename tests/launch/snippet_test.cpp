#include "support/snippet.h"

#include <gtest/gtest.h>

namespace lanewise::test {
namespace {

TEST(Snippet, StartsWithEveryLaneOnAndEveryRegisterZero) {
  for (const char* target : kTargets) {
    const Snippet snippet(target);
    const Outcome out = snippet.run("s_mov_b32 s7, 7\nv_mov_b32 v255, s7");
    for (u32 i = 0; i < ir::sreg::exec; ++i) EXPECT_EQ(out.s(i), i == 7 ? 7 : 0) << target << " s" << i;
    EXPECT_EQ(out.exec(), low_bits(snippet.lanes())) << target;
    EXPECT_EQ(out.lanes(0), std::vector<u32>(snippet.lanes(), 0)) << target;
    EXPECT_EQ(out.lanes(255), std::vector<u32>(snippet.lanes(), 7)) << target;
  }
}

TEST(Snippet, HasBuffersAndScratchMemory) {
  for (const char* target : {"gfx900", "gfx942", "gfx1030", "gfx1100"}) {
    const Outcome out = Snippet(target).buffer("s[0:1]", {41, 0}).set("s2", 16).set("exec", 1).run(R"(
      global_load_dword v1, v0, s[0:1]
      scratch_store_dword off, v1, s2
      scratch_load_dword v2, off, s2
      global_store_dword v0, v2, s[0:1] offset:4)");
    ASSERT_FALSE(out.fault) << target << ": " << out.fault->message;
    EXPECT_EQ(out.buffer(), (std::vector<u32>{41, 41})) << target;
  }
}

}  // namespace
}  // namespace lanewise::test
