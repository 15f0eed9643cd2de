#include "base/host.h"

#include <llvm/Support/ErrorHandling.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <system_error>

#include "base/files.h"
#include "base/text.h"

namespace lanewise {
namespace {

using namespace std::chrono_literals;

constexpr u64 kUnlimited = u64{1} << 62;
constexpr u64 kSurelyThereBytes = 32 << 20, kMostReservedBytes = 256 << 20;
constexpr auto kWatchEvery = 20ms;

/// Empty where this system has no such file.
std::string system_file(const std::string& path) {
  constexpr u64 kEnough = 16 << 10;
  try {
    return file_exists(path) ? InputFile(path).read(kEnough) : "";
  } catch (const InputError&) {
    return "";
  }
}

/// From a line such as "MemTotal:  1024 kB".
std::optional<u64> size_in(std::string_view table, std::string_view key) {
  const std::size_t at = table.find(key);
  if (at == table.npos) return std::nullopt;
  const std::string_view rest = trim(table.substr(at + key.size()));
  const std::optional<u64> kilobytes = parse_unsigned(rest.substr(0, rest.find(' ')));
  return kilobytes ? std::optional(*kilobytes << 10) : std::nullopt;
}

/// The least of the limits on this process's group and on those above it, in either version of the interface.
u64 control_group_limit() {
  u64 least = kUnlimited;
  const std::string groups = system_file("/proc/self/cgroup");
  for (const std::string_view line : split(groups, '\n')) {
    const bool unified = line.starts_with("0::/");
    if (!unified && line.find(":memory:/") == line.npos) continue;
    for (std::string_view group = line.substr(line.find('/'));; group = group.substr(0, group.rfind('/'))) {
      const std::string limit =
          system_file(unified ? fmt::format("/sys/fs/cgroup{}/memory.max", group)
                              : fmt::format("/sys/fs/cgroup/memory{}/memory.limit_in_bytes", group));
      least = std::min(least, parse_unsigned(trim(limit)).value_or(kUnlimited));
      if (group.empty()) break;
    }
  }
  return least;
}

u64 bytes_in_use() {
  const std::string status = system_file("/proc/self/status");
  u64 bytes = 0;
  for (const char* key : {"RssAnon:", "RssShmem:", "VmSwap:"}) bytes += size_in(status, key).value_or(0);
  return bytes;
}

/// What is left, if `more` bytes would exhaust it.
std::optional<u64> shortage(u64 more) {
  const u64 own = bytes_in_use(), wanted = own + std::min(more, kUnlimited);
  // What is "available" leaves out caches that some file systems would give up, so it never stops a modest job.
  if (wanted < kSurelyThereBytes || wanted < host_memory_bytes() / 2) return std::nullopt;
  const std::string table = system_file("/proc/meminfo");
  const u64 total = host_memory_bytes(), reserve = std::min(total / 32, kMostReservedBytes);
  const u64 available = size_in(table, "MemAvailable:").value_or(kUnlimited) + size_in(table, "SwapFree:").value_or(0);
  const u64 left = std::min(available, total - std::min(own, total));
  return left < reserve || more > left - reserve ? std::optional(left) : std::nullopt;
}

}  // namespace

std::string cause_of(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error)) return "the host is out of memory";
  const auto* system = dynamic_cast<const std::system_error*>(&error);
  if (system && system->code() == std::errc::resource_unavailable_try_again)
    return "the host is out of memory, or allows no more threads";
  return error.what();
}

u64 host_memory_bytes() {
  static const u64 bytes = [] {
    const std::string table = system_file("/proc/meminfo");
    return std::min(size_in(table, "MemTotal:").value_or(kUnlimited), control_group_limit()) +
           size_in(table, "SwapTotal:").value_or(0);
  }();
  return bytes;
}

void require_host_memory(u64 bytes, std::string_view subject) {
  if (const std::optional<u64> left = bytes < kSurelyThereBytes ? std::nullopt : shortage(bytes)) {
    throw OutOfMemory("the host is out of memory: {} needs {}, and {} of {} is left", subject, format_bytes(bytes),
                      format_bytes(*left), format_bytes(host_memory_bytes()));
  }
}

void watch_host_memory() {
  using Clock = std::chrono::steady_clock;
  static std::atomic<Clock::time_point> last = Clock::now();
  const Clock::time_point now = Clock::now();
  if (now - last.load(std::memory_order_relaxed) < kWatchEvery) return;
  last.store(now, std::memory_order_relaxed);
  if (shortage(0)) {
    throw OutOfMemory("the host is out of memory: this process has {} of its {}", format_bytes(bytes_in_use()),
                      format_bytes(host_memory_bytes()));
  }
}

void make_llvm_throw_bad_alloc() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::install_bad_alloc_error_handler([](void*, const char*, bool) {
      if (const std::new_handler handler = std::get_new_handler()) handler();
      throw std::bad_alloc();
    });
  });
}

}  // namespace lanewise
