#pragma once

#include <deque>
#include <set>
#include <string>

#include "check/findings.h"
#include "check/races/raced_words.h"
#include "target/descriptor.h"

namespace lanewise::check {

struct EarlierInfinities;

/// What the checks of one launch share.
struct Context {
  Context(const launch::Launch& launch, const Filter& filter, Findings::Callback on_finding);

  const machine::Memory& memory() const { return launch.device.memory(); }
  std::string name_of(Register r) const { return semantics::register_name(r, first_agpr); }
  /// False for an instruction of a function that the kernel calls.
  bool is_in_kernel(const Site& site) const;
  /// "offset 16 in LDS", "0x1000000010, 16 bytes into buffer 'x' (4000 bytes at 0x1000000000)".
  std::string describe(Area area, u64 address) const;
  /// "1024 bytes (768 static and 256 dynamic)".
  std::string describe_lds() const;
  /// "address" and, if there is one, "buffer".
  report::Json details(Area area, u64 address) const;

  const launch::Launch& launch;
  const target::Target& target;
  target::KernelDescriptor descriptor;
  u32 lanes;
  u32 first_agpr;

  Findings findings;
  std::deque<Site> sites;  // by index
  Slots<Outstanding> outstanding;
  EarlierInfinities* earlier_infinities = nullptr;  // where launches follow each other
  /// The launch runs under a Screen in place of the race detector, and its blocks may access memory.
  bool screens = false;
  /// By index: the sites whose accesses have needed their steps, and so are kept out of blocks.
  std::set<u32> stepped_sites;
  u64 steps = 0;
  u64 dropped_lanes = 0;  // by the range checks of buffer instructions
  bool deadlocked = false;
  RacedWords raced_words;
  bool uses_raced_value = false;  // in a run that follows those words
  /// What may have been missed because a bounded history overflowed, as clauses.
  std::set<std::string> overflows;
};

}  // namespace lanewise::check
