#include "capture/pages.h"

#include <fcntl.h>
#include <llvm/Support/xxhash.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "base/files.h"

namespace lanewise::capture {
namespace {

using machine::kPageBytes;

constexpr u64 kWorthAsking = 4 << 20;

/// Whether the range is all in private mappings of no file. Only there is a page that is absent known to be zero.
bool is_anonymous(u64 start, u64 end) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; start < end && std::getline(maps, line);) {
    char* rest = nullptr;
    const u64 low = std::strtoull(line.c_str(), &rest, 16), high = std::strtoull(rest + 1, &rest, 16);
    if (high <= start) continue;
    if (low > start || !std::string_view(rest).starts_with(" rw-p 00000000 00:00 0 ")) return false;
    start = high;
  }
  return start >= end;
}

/// Asks Linux which pages of a range have never been touched. Where it cannot tell, none has.
class Untouched {
 public:
  Untouched(const std::byte* start, u64 size) {
    const auto address = reinterpret_cast<u64>(start);
    if (size < kWorthAsking || getpagesize() != kPageBytes || !is_anonymous(address, address + size)) return;
    file_ = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    trusted_ = true;
    trusted_ = !has(&file_);  // a sandbox may answer with zeros
    count_ = 0;
  }
  Untouched(const Untouched&) = delete;
  Untouched& operator=(const Untouched&) = delete;
  ~Untouched() {
    if (file_ >= 0) close(file_);
  }

  bool has(const void* place) {
    constexpr u64 kPresentOrSwapped = u64{3} << 62;
    if (!trusted_) return false;
    const u64 page = reinterpret_cast<u64>(place) / kPageBytes;
    if (page - first_ >= count_) {
      first_ = page;
      count_ = std::max<i64>(pread(file_, entries_.data(), sizeof entries_, page * sizeof(u64)), 0) / sizeof(u64);
      trusted_ = count_ != 0;
    }
    return trusted_ && (entries_[page - first_] & kPresentOrSwapped) == 0;
  }

 private:
  int file_ = -1;
  bool trusted_ = false;
  u64 first_ = 0, count_ = 0;
  std::array<u64, 2048> entries_{};
};

/// A program may have unmapped parts of its own memory that no kernel touches. Those are left out.
std::string_view copy_if_mapped(std::string_view bytes, std::span<char> room) {
  const iovec to{room.data(), bytes.size()}, from{const_cast<char*>(bytes.data()), bytes.size()};
  if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) >= 0) return {room.data(), bytes.size()};
  return errno == EFAULT ? "" : bytes;
}

}  // namespace

void for_each_used_page(const machine::Allocation& allocation, u64 size,
                        const std::function<void(u64, std::string_view)>& visit) {
  static constexpr std::array<char, kPageBytes> kZeros{};
  std::array<char, kPageBytes> room{};
  Untouched untouched(allocation.host, size);
  for (u64 offset = 0, length = 0; offset < size; offset += length) {
    length = std::min(size - offset, kPageBytes - (allocation.address + offset) % kPageBytes);
    if (untouched.has(allocation.host + offset)) continue;
    std::string_view bytes = as_text({allocation.host + offset, length});
    if (!allocation.owner) bytes = copy_if_mapped(bytes, room);
    if (std::memcmp(bytes.data(), kZeros.data(), bytes.size()) != 0) visit(offset, bytes);
  }
}

u64 digest(const machine::Allocation& allocation) {
  const auto hash = [](std::string_view bytes) {
    return llvm::xxh3_64bits({reinterpret_cast<const u8*>(bytes.data()), bytes.size()});
  };
  u64 so_far = 0;
  for_each_used_page(allocation, allocation.size, [&](u64 offset, std::string_view bytes) {
    const u64 words[] = {so_far, offset, hash(bytes)};
    so_far = hash(as_text(std::as_bytes(std::span(words))));
  });
  return so_far;
}

}  // namespace lanewise::capture
