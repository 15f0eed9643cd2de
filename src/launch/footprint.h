#pragma once

#include <array>
#include <map>
#include <mutex>

#include "machine/fault.h"
#include "machine/memory.h"

namespace lanewise::launch {

/// The bytes of global memory that a launch touched, and how. A program's launches are compared by these.
struct Footprint {
  enum Use : u8 {
    read,
    write,
    atomic,  // or a store whose bits mark it as atomic
    watch,   // a load that bypasses the caches, as one that polls a flag must
    // These are among the bytes of `atomic`.
    exchange,        // an atomic whose result the wave gets
    float_atomic,    // one on floating-point numbers
    integer_atomic,  // one on integers, other than the add, swap and compare-and-swap that PCIe has
    uses,
  };

  struct Page {
    static constexpr u32 kLineBytes = 64, kLines = machine::kPageBytes / kLineBytes;

    /// The line keeps the lowest `site`, so that the order of the accesses does not show.
    void add(u32 line, u64 bytes, u32 site) {
      if (lines[line] == 0 || (bytes != 0 && site < sites[line])) sites[line] = site;
      lines[line] |= bytes;
    }

    std::array<u64, kLines> lines{};  // a bit for each byte
    std::array<u32, kLines> sites{};  // keys of Footprint::sites
  };
  using Pages = std::map<u64, Page>;  // by address

  struct Site {
    machine::Place place;
    /// A store that its wave waits for at once. On some targets nothing else shows that it is volatile.
    bool is_awaited = false;
  };

  /// For a tool that adds to it from several threads.
  std::mutex mutex;
  std::array<Pages, uses> pages;
  std::map<u32, Site> sites;  // by the low bits of their addresses
  /// It has a fence or an atomic store at device scope or beyond, so it may hand data to others while it runs.
  bool releases = false;
};

}  // namespace lanewise::launch
