#include "machine/pages.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/host.h"
#include "base/text.h"

namespace lanewise::machine {

std::shared_ptr<std::byte> map_pages(u64 bytes, bool dense) {
  constexpr u64 kHugePage = 2 << 20;
  const bool huge = dense && bytes >= kHugePage;
  const u64 mapped = huge ? bytes + kHugePage : std::max<u64>(bytes, 1);
  void* base = mapped < bytes
                   ? MAP_FAILED
                   : mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base == MAP_FAILED)
    throw OutOfMemory("the host is out of memory: it has no room for {} more", format_bytes(bytes));
  auto* start = static_cast<std::byte*>(base);
  if (huge) {
    start = reinterpret_cast<std::byte*>(round_up(reinterpret_cast<u64>(base), kHugePage));
    madvise(start, bytes, MADV_HUGEPAGE);
  }
  return {start, [base, mapped](std::byte*) { munmap(base, mapped); }};
}

}  // namespace lanewise::machine
