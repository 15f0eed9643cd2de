#pragma once

#include <map>
#include <memory>

#include "check/page_map.h"
#include "check/uninitialised/shadow.h"
#include "launch/execute.h"
#include "machine/unwritten.h"

namespace lanewise::check {

/// The shadow of one area. A page that is all defined from the start takes no room.
class ShadowMemory {
 public:
  /// Up to four bytes.
  struct Word {
    u32 undefined = 0;
    Origin origin;
  };

  /// Makes it LDS or scratch, all undefined.
  void forget() { ++generation_; }
  /// Makes it the launch's device memory.
  void follow(const launch::Launch& launch) {
    launch_ = &launch;
    all_defined_ = !launch.unwritten && launch.uninitialised.empty();
  }
  /// Once the launch is over, updates the shadow that outlives it.
  void commit() const;

  /// The lanes of an access in which a byte is undefined.
  LaneMask undefined_lanes(const Access& access);
  /// Nothing if the access has an undefined byte. Otherwise some range near it that has none, which may be empty.
  std::optional<ByteRange> defined_round(const Touch& touch);
  void define(const Touch& touch);
  /// Those bytes of device memory count as defined for the rest of this launch, and as undefined in later ones.
  void note_undefined_result(u64 address, u32 bytes);
  Word read(u64 address, u32 bytes);
  void write(u64 address, u32 bytes, Word word);

 private:
  static constexpr u64 kPageBytes = machine::kPageBytes;
  using PageBits = machine::UnwrittenMemory::PageBits;

  /// What stores of undefined bits have left in a page.
  struct Stored {
    std::array<u8, kPageBytes> defined;  // the bits of each byte that has undefined ones
    std::array<Origin, kPageBytes / 4> origins;
  };
  struct Page {
    std::array<u64, kPageBytes / kLineBytes> undefined;  // a bit for each byte that is, in whole or in part
    u64 lines;                                           // a bit for each that has any
    std::unique_ptr<Stored> stored;
    /// If it has lasting unwritten bytes: where the host has the page, and which they were at first, unless all were.
    std::shared_ptr<const std::byte> host;
    std::unique_ptr<PageBits> unwritten;
    std::unique_ptr<PageBits> earlier_results;  // that it had at first

    void set(const PageBits& bits);
    void change(u64 line, u64 bytes, bool to_undefined) {
      undefined[line] = to_undefined ? undefined[line] | bytes : undefined[line] & ~bytes;
      lines = (lines & ~lane_bit(line)) | u64{undefined[line] != 0} << line;
    }
    u8 bits_at(u64 offset) const {
      if ((undefined[offset / kLineBytes] >> offset % kLineBytes & 1) == 0) return 0;
      return stored ? ~stored->defined[offset] : 0xff;
    }
  };
  struct Entry {
    std::unique_ptr<Page> page;
    u64 generation = 0;
  };

  [[gnu::always_inline]] Entry& entry(u64 address) {
    Entry& entry = pages_.at(address, [this](u64 first) { return Entry{device_page(first)}; });
    if (entry.generation != generation_) [[unlikely]]
      renew(entry);
    return entry;
  }
  void renew(Entry& entry) const;
  std::unique_ptr<Page> device_page(u64 address) const;
  /// These two fail if it would take long to tell.
  const ByteRange* written_buffer_round(const ByteRange& range);
  bool is_defined(const ByteRange& range);

  PageMap<Entry> pages_;
  std::map<u64, PageBits> undefined_results_;  // by page
  u64 generation_ = 0;
  const launch::Launch* launch_ = nullptr;
  bool all_defined_ = false;
  /// The buffers that have been met, and whether each is defined throughout.
  std::vector<std::pair<ByteRange, bool>> buffers_;
};

}  // namespace lanewise::check
