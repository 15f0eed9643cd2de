#include "driver/hsa_hooks.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "driver/process.h"

namespace lanewise::driver {
namespace {

// Handles and pointers are all u64 here, which is how they are passed.
using Status = u32;
constexpr Status kSuccess = 0;
/// Of one allocation. Marking makes its pages cost memory.
constexpr u64 kMostBytesMarked = 256 << 20;

/// A table of hsa_api_trace.h.
struct Table {
  u32 major, bytes, step, reserved;
  void* entries[128];

  u32 size() const { return (bytes - offsetof(Table, entries)) / sizeof(void*); }
};
struct ApiTable {
  u32 version[4];
  Table *core, *amd;
};

/// Puts `Wrapper` in place of a function. It gets the process, the original and the arguments.
template <auto Wrapper, int Instance = 0, class = decltype(Wrapper)>
struct Hook;
template <auto Wrapper, int Instance, class Result, class... Arguments>
struct Hook<Wrapper, Instance, Result (*)(Process&, Result (*)(Arguments...), Arguments...)> {
  static inline Result (*original)(Arguments...);

  static Result call(Arguments... arguments) {
    Process* process = Process::current;
    return process ? Wrapper(*process, original, arguments...) : original(arguments...);
  }
  static void install(void*& entry) {
    if (entry == reinterpret_cast<void*>(call)) return;
    original = reinterpret_cast<decltype(original)>(entry);
    entry = reinterpret_cast<void*>(call);
  }
};

template <size_t>
using Word = u64;

// Memory

Status allocate_exactly(Process& process, u64 size, u64* address, const std::function<Status(u64)>& allocate) {
  // The runtime packs allocations side by side, where an overrun would land in the neighbour.
  const u64 gap = std::clamp<u64>(size, machine::kPageBytes, 64 << 10);
  if (size == 0 || size > std::numeric_limits<u64>::max() - gap) return allocate(size);
  Status status = allocate(size + gap);
  if (status != kSuccess && process.quarantine.free_all()) status = allocate(size + gap);
  if (status != kSuccess) status = allocate(size);
  if (status != kSuccess) return status;
  const bool on_device = process.addresses.is_device_memory(*address);
  std::byte* host = process.addresses.add_part(*address, size, on_device ? "" : "pinned");
  if (host && on_device && process.launcher.marks_unwritten_memory()) {
    std::fill_n(reinterpret_cast<u32*>(host), divide_up(std::min(size, kMostBytesMarked), 4), launch::kUnwrittenWord);
  }
  return kSuccess;
}

Status allocate(Process& process, Status (*original)(u64, u64, u64*), u64 region, u64 size, u64* address) {
  return allocate_exactly(process, size, address, [&](u64 padded) { return original(region, padded, address); });
}

Status pool_allocate(Process& process, Status (*original)(u64, u64, u32, u64*), u64 pool, u64 size, u32 flags,
                     u64* address) {
  return allocate_exactly(process, size, address, [&](u64 padded) { return original(pool, padded, flags, address); });
}

Status deallocate(Process& process, Status (*original)(u64), u64 address) {
  const bool holds = process.launcher.holds_freed_memory() && process.addresses.is_device_memory(address);
  const std::optional<u64> size = holds ? process.addresses.part_size(address) : std::nullopt;
  process.addresses.remove_part(address);
  if (!size) return original(address);
  process.quarantine.hold(*size, [original, address] { original(address); });
  return kSuccess;
}

struct PointerInfo {
  u32 bytes, type;
  u64 device_address, host_address, size;
};

Status pointer_info(Process& process, Status (*original)(u64, PointerInfo*, u64, u64, u64), u64 address,
                    PointerInfo* info, u64 allocator, u64 agent_count, u64 agents) {
  const Status status = original(address, info, allocator, agent_count, agents);
  if (status == kSuccess && info->type != 0 && info->bytes >= sizeof *info) {
    info->size = process.addresses.part_size(info->device_address).value_or(info->size);
  }
  return status;
}

template <class... Rest>
Status lock(Process& process, Status (*original)(u64, u64, Rest...), u64 address, u64 size, Rest... rest) {
  const Status status = original(address, size, rest...);
  if (status == kSuccess) process.addresses.pin(address, size);
  return status;
}

Status unlock(Process& process, Status (*original)(u64), u64 address) {
  process.addresses.unpin(address);
  return original(address);
}

/// For advice and prefetches, which are what makes memory managed.
template <class... Rest>
Status manage(Process& process, Status (*original)(u64, u64, Rest...), u64 address, u64 size, Rest... rest) {
  const Status status = original(address, size, rest...);
  if (status == kSuccess) process.addresses.manage(address, size);
  return status;
}

/// The runtime pins the ends of this copy itself.
Status copy(Process& process, Status (*original)(u64, u64, u64), u64 to, u64 from, u64 size) {
  const Waiting::Vigil vigil(process.waiting);
  for (const u64 end : {to, from}) process.addresses.pin(end, size);
  const Status status = original(to, from, size);
  for (const u64 end : {to, from}) process.addresses.unpin(end);
  return status;
}

// Code

/// hsa_ven_amd_loader_loaded_code_object_get_info.
Status (*loaded_code_info)(u64 loaded, u32 attribute, void* value);

Status load_code(Process& process, Status (*original)(u64, u64, u64, u64, u64*), u64 executable, u64 agent, u64 reader,
                 u64 options, u64* loaded_out) {
  const Waiting::Vigil vigil(process.waiting);
  u64 loaded = 0;
  const Status status = original(executable, agent, reader, options, &loaded);
  if (status != kSuccess) return status;
  if (loaded_out) *loaded_out = loaded;

  enum : u32 { kFileAddress = 5, kFileSize = 6, kLoadDelta = 8, kLoadBase = 9, kLoadSize = 10 };
  const auto info = [&](u32 attribute) {
    u64 value = 0;
    loaded_code_info(loaded, attribute, &value);
    return value;
  };
  process.addresses.add_part(info(kLoadBase), info(kLoadSize), "code object", machine::Allocation::Kind::code);
  process.code.add(
      {.executable = executable, .address = info(kLoadBase), .size = info(kLoadSize), .base = info(kLoadDelta)},
      {reinterpret_cast<const char*>(info(kFileAddress)), info(kFileSize)});
  return kSuccess;
}

Status destroy_executable(Process& process, Status (*original)(u64), u64 executable) {
  const Waiting::Vigil vigil(process.waiting);
  for (const u64 address : process.code.remove(executable)) process.addresses.remove_part(address);
  return original(executable);
}

// Doorbells and signals

/// The runtime would spin, on a core that the kernel it waits for could use. So wait here first.
i64 wait_for_signal(Process& process, i64 (*original)(const hsa::Signal*, hsa::Condition, i64, u64, u32),
                    const hsa::Signal* signal, hsa::Condition condition, i64 value, u64 nanoseconds, u32 active) {
  constexpr u64 kBrief = 20'000, kBeforeBlocking = 1'000'000;  // once it blocks, it waits as well as we do
  if (!signal || nanoseconds < kBrief) return original(signal, condition, value, nanoseconds, active);
  const u64 ours = std::min<u64>(nanoseconds, active ? std::numeric_limits<i64>::max() : kBeforeBlocking);
  const auto satisfied = [&] { return holds(hsa::load(signal->value), condition, value); };
  process.waiting.until(satisfied, std::chrono::nanoseconds(ours));
  const bool endless = nanoseconds == std::numeric_limits<u64>::max();
  return original(signal, condition, value, endless ? nanoseconds : nanoseconds - ours, active);
}

template <class Result, class... Arguments>
Result then_poke(Process& process, Result (*original)(Arguments...), Arguments... arguments) {
  struct Poke {
    Waiting& waiting;
    ~Poke() { waiting.poke(); }
  } const poke{process.waiting};
  return original(arguments...);
}

template <class... Arguments>
Status with_vigil(Process& process, Status (*original)(Arguments...), Arguments... arguments) {
  const Waiting::Vigil vigil(process.waiting);
  return original(arguments...);
}

template <size_t... I>
constexpr auto submission(std::index_sequence<I...>) {
  return then_poke<Status, Word<I>...>;
}
/// For a function that queues work and takes `Count` arguments.
template <size_t Count>
constexpr auto kSubmission = submission(std::make_index_sequence<Count>{});

template <int... Slots>
void hook_signal_changes(void** core) {
  (Hook<then_poke<void, u64, i64>, Slots>::install(core[Slots]), ...);
}

void hook_core(void** core) {
  hook_signal_changes<41, 42, 61, 62, 63, 64, 65, 66, 67, 68>(core);  // hsa_signal_store_*, _add_* and _subtract_*
  Hook<allocate>::install(core[33]);                                  // hsa_memory_allocate
  Hook<deallocate>::install(core[34]);                                // hsa_memory_free
  Hook<copy>::install(core[35]);                                      // hsa_memory_copy
  Hook<wait_for_signal, 0>::install(core[43]);                        // hsa_signal_wait_relaxed
  Hook<wait_for_signal, 1>::install(core[44]);                        // hsa_signal_wait_scacquire
  Hook<destroy_executable>::install(core[84]);                        // hsa_executable_destroy
  Hook<with_vigil<u64, u64>>::install(core[86]);                      // hsa_executable_freeze
  Hook<load_code>::install(core[120]);                                // hsa_executable_load_agent_code_object

  constexpr u16 kLoaderExtension = 0x201;
  void* loader[5] = {};
  // hsa_system_get_major_extension_table
  reinterpret_cast<Status (*)(u16, u16, size_t, void*)>(core[98])(kLoaderExtension, 1, sizeof loader,
                                                                  static_cast<void*>(loader));
  loaded_code_info = reinterpret_cast<decltype(loaded_code_info)>(loader[4]);
}

void hook_amd_extensions(Table& table) {
  void** early = table.entries;
  Hook<pool_allocate>::install(early[13]);   // hsa_amd_memory_pool_allocate
  Hook<deallocate, 1>::install(early[14]);   // hsa_amd_memory_pool_free
  Hook<kSubmission<8>>::install(early[15]);  // hsa_amd_memory_async_copy

  // Two entries went in here, one after the other, when the table had 51.
  const u32 inserted = std::clamp(table.size(), 51U, 53U) - 51;
  if (inserted) Hook<kSubmission<10>>::install(early[16]);  // hsa_amd_memory_async_copy_on_engine
  void** late = early + inserted;
  Hook<lock<u64, u64, u64>>::install(late[20]);            // hsa_amd_memory_lock
  Hook<unlock>::install(late[21]);                         // hsa_amd_memory_unlock
  Hook<with_vigil<u64, u32, u64>>::install(late[22]);      // hsa_amd_memory_fill
  Hook<pointer_info>::install(late[26]);                   // hsa_amd_pointer_info
  Hook<kSubmission<10>, 1>::install(late[38]);             // hsa_amd_memory_async_copy_rect
  Hook<lock<u64, u64, u64, u64, u64>>::install(late[40]);  // hsa_amd_memory_lock_to_pool
  Hook<manage<u64, u64>>::install(late[44]);               // hsa_amd_svm_attributes_set
  Hook<manage<u64, u64, u64, u64>>::install(late[46]);     // hsa_amd_svm_prefetch_async
}

}  // namespace

void install_hsa_hooks(void* api_table) {
  const auto& api = *static_cast<ApiTable*>(api_table);
  if (api.core->size() < 125 || api.amd->size() < 47) {
    throw Unsupported("this ROCm runtime is too old: lanewise needs 5.2 or later");
  }
  if (Process* process = Process::current) process->quarantine.forget();
  hook_core(api.core->entries);
  hook_amd_extensions(*api.amd);
}

bool has_gpu_agent(void* api_table) {
  using Visit = Status (*)(u64 agent, u32* count);
  const auto iterate_agents =
      reinterpret_cast<Status (*)(Visit, u32*)>(static_cast<ApiTable*>(api_table)->core->entries[5]);
  u32 agents = 0;
  const Visit count_one = [](u64, u32* count) {
    ++*count;
    return kSuccess;
  };
  return iterate_agents(count_one, &agents) != kSuccess || agents > 1;  // the topology has one CPU
}

}  // namespace lanewise::driver
