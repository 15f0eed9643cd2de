#include "machine/outstanding.h"

#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "isa/decoder.h"
#include "semantics/translate.h"

namespace lanewise::machine {
namespace {

using isa::Counter;

/// What a check can learn of one.
std::vector<u64> seen_of(const Outstanding& outstanding) {
  std::vector<u64> seen;
  for (const Counter counter : isa::kAllCounters) {
    seen.insert(seen.end(), {outstanding.most(counter), outstanding.drains(counter)});
    for (const Outstanding::Entry& entry : outstanding.on(counter)) {
      if (entry.in_order)
        seen.insert(seen.end(), {entry.site->index, entry.lanes, outstanding.limit_for(counter, entry)});
    }
  }
  for (semantics::Register r = 0; r < semantics::kFirstVector + 8; ++r) seen.push_back(outstanding.may_hold(r));
  return seen;
}

TEST(Outstanding, TakesABlocksEffectAsItWouldItsInstructions) {
  const target::Target& target = *target::find_target("gfx900");
  std::vector<std::array<u32, 2>> words{
      {0xdc50'8000, 0x027f'0000},  // global_load_dword v2, v[0:1], off
      {0xdc70'8000, 0x007f'0200},  // global_store_dword v[0:1], v2, off
      {0xdc50'0000, 0x0300'0000},  // flat_load_dword v3, v[0:1]
      {0xd86c'0000, 0x0400'0000},  // ds_read_b32 v4, v0
      {0xd81a'0000, 0x0000'0100},  // ds_write_b32 v0, v1
      {0xc002'0100, 0x0000'0000},  // s_load_dword s4, s[0:1], 0
  };
  const std::size_t accesses = words.size();
  for (const u32 limits : {0x0f70, 0x0f71, 0x0f75, 0xc07f, 0xc17f, 0xc67f, 0x0272})
    words.push_back({0xbf8c'0000 | limits});

  std::deque<isa::Instruction> instructions;
  std::deque<ir::Program> programs;
  std::deque<Site> sites;
  for (const auto& each : words) {
    const auto& instruction =
        instructions.emplace_back(isa::Decoder(target, 64).decode(std::as_bytes(std::span(each)), 0));
    const auto& program = programs.emplace_back(semantics::translate(instruction, {&target, 64, 0, 256, 256}));
    const Site& site = sites.emplace_back(instruction, program, target, sites.size());
    ASSERT_TRUE(site.index < accesses ? site.raised.counters != 0 : site.wait.has_value()) << instruction.text;
  }

  std::mt19937_64 random(1);
  Outstanding stepped, skipped;
  for (u32 trial = 0; trial < 3000; ++trial) {
    const bool waits = trial / 20 % 2 == 0;  // the counters fill up in between
    const LaneMask exec = random() % 8 == 0 ? 0 : random();
    std::vector<const Site*> block(1 + random() % 24);
    for (const Site*& site : block) {
      site = &sites[random() % (waits ? sites.size() : accesses)];
      site->wait ? stepped.wait(*site->wait) : stepped.issue(*site, exec, 0, target);
    }
    skipped.apply({block, target}, exec, 0);
    ASSERT_EQ(seen_of(skipped), seen_of(stepped)) << trial;
  }
}

}  // namespace
}  // namespace lanewise::machine
