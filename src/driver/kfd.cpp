#include "driver/kfd.h"

#include <sys/ioctl.h>

#include <cerrno>

#include "driver/process.h"
#include "driver/topology.h"
#include "ir/access.h"

namespace lanewise::driver {
namespace {

// 1.14 brought event ages, without which threads that wait for one signal spin. 1.15 would promise the runtime its
// virtual memory API, which goes through the graphics driver.
constexpr kfd_ioctl_get_version_args kVersion = {1, 14};
constexpr u32 kSdmaQueueByEngine = 4;  // KFD 1.17
constexpr u32 kMostQueues = 1024;      // a doorbell page's worth

int found(bool exists) { return exists ? 0 : EINVAL; }

}  // namespace

std::optional<u32> Kfd::gpu_of(u32 gpu_id) const {
  if (gpu_id - kFirstGpuId >= process_.session.gpu_count()) return std::nullopt;
  return gpu_id - kFirstGpuId;
}

int Kfd::ioctl(unsigned long request, void* arguments) {
  const auto as = [&]<class T>(std::type_identity<T>) -> T& { return *static_cast<T*>(arguments); };
#define ARGUMENTS(name) as(std::type_identity<kfd_ioctl_##name##_args>{})
  // Structures grow from version to version, so the size in a request is ignored.
  switch (_IOC_NR(request)) {
    case _IOC_NR(AMDKFD_IOC_GET_VERSION): ARGUMENTS(get_version) = kVersion; return 0;
    case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS): {
      auto& counters = ARGUMENTS(get_clock_counters);
      counters.gpu_clock_counter = counters.cpu_clock_counter = counters.system_clock_counter = Clock::host_now();
      counters.system_clock_freq = 1'000'000'000;
      return 0;
    }
    case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW): return handle(ARGUMENTS(get_process_apertures_new));
    case _IOC_NR(AMDKFD_IOC_SET_XNACK_MODE): return handle(ARGUMENTS(set_xnack_mode));

    case _IOC_NR(AMDKFD_IOC_AVAILABLE_MEMORY): return handle(ARGUMENTS(get_available_memory));
    case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU): return handle(ARGUMENTS(alloc_memory_of_gpu));
    case _IOC_NR(AMDKFD_IOC_FREE_MEMORY_OF_GPU):
      return found(process_.addresses.destroy_block(ARGUMENTS(free_memory_of_gpu).handle));
    case _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU): return set_mapped(ARGUMENTS(map_memory_to_gpu), true);
    case _IOC_NR(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU): return set_mapped(ARGUMENTS(unmap_memory_from_gpu), false);
    case _IOC_NR(AMDKFD_IOC_SVM): return handle(ARGUMENTS(svm));

    case _IOC_NR(AMDKFD_IOC_CREATE_QUEUE): return handle(ARGUMENTS(create_queue));
    case _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE): return handle(ARGUMENTS(destroy_queue));
    case _IOC_NR(AMDKFD_IOC_ALLOC_QUEUE_GWS): ARGUMENTS(alloc_queue_gws).first_gws = 0; return 0;

    case _IOC_NR(AMDKFD_IOC_CREATE_EVENT): return handle(ARGUMENTS(create_event));
    case _IOC_NR(AMDKFD_IOC_DESTROY_EVENT): return found(process_.events.destroy(ARGUMENTS(destroy_event).event_id));
    case _IOC_NR(AMDKFD_IOC_RESET_EVENT): return found(process_.events.reset(ARGUMENTS(reset_event).event_id));
    case _IOC_NR(AMDKFD_IOC_SET_EVENT):
      process_.waiting.poke();  // the host has changed a signal
      return found(process_.events.set(ARGUMENTS(set_event).event_id));
    case _IOC_NR(AMDKFD_IOC_WAIT_EVENTS): return handle(ARGUMENTS(wait_events));

    // Caching, priorities, placement, the trap handler and scratch memory change no result here.
    case _IOC_NR(AMDKFD_IOC_ACQUIRE_VM):
    case _IOC_NR(AMDKFD_IOC_SET_MEMORY_POLICY):
    case _IOC_NR(AMDKFD_IOC_UPDATE_QUEUE):
    case _IOC_NR(AMDKFD_IOC_SET_CU_MASK):
    case _IOC_NR(AMDKFD_IOC_SET_TRAP_HANDLER):
    case _IOC_NR(AMDKFD_IOC_SET_SCRATCH_BACKING_VA):
    case _IOC_NR(AMDKFD_IOC_GET_TILE_CONFIG): return 0;

    // The rest serve debuggers, profilers and sharing between processes. The runtime passes the refusal on.
    default: return EINVAL;
  }
#undef ARGUMENTS
}

int Kfd::handle(kfd_ioctl_get_process_apertures_new_args& arguments) const {
  const u32 room = arguments.num_of_nodes, count = process_.session.gpu_count();
  arguments.num_of_nodes = room == 0 ? count : std::min(room, count);
  auto* apertures = reinterpret_cast<kfd_process_device_apertures*>(arguments.kfd_process_device_apertures_ptr);
  for (u32 gpu = 0; gpu < std::min(room, count); gpu++) {
    apertures[gpu] = {.lds_base = ir::kSharedAperture,
                      .lds_limit = ir::kSharedAperture + UINT32_MAX,
                      .scratch_base = ir::kPrivateAperture,
                      .scratch_limit = ir::kPrivateAperture + UINT32_MAX,
                      .gpuvm_base = 1 << 24,
                      .gpuvm_limit = low_bits(47),
                      .gpu_id = kFirstGpuId + gpu};
  }
  return 0;
}

int Kfd::handle(kfd_ioctl_set_xnack_mode_args& arguments) {
  // A negative value only asks.
  if (arguments.xnack_enabled > 0 && process_.gpu.target->major() != 9) return EPERM;
  if (arguments.xnack_enabled >= 0) process_.xnack = arguments.xnack_enabled;
  arguments.xnack_enabled = process_.xnack;
  return 0;
}

int Kfd::handle(kfd_ioctl_get_available_memory_args& arguments) const {
  const auto gpu = gpu_of(arguments.gpu_id);
  if (gpu) arguments.available = process_.addresses.available(*gpu);
  return found(gpu.has_value());
}

int Kfd::handle(kfd_ioctl_alloc_memory_of_gpu_args& arguments) {
  using Backing = AddressSpace::Backing;
  const auto gpu = gpu_of(arguments.gpu_id);
  if (!gpu) return EINVAL;
  const Backing backing = arguments.flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM      ? Backing::device
                          : arguments.flags & KFD_IOC_ALLOC_MEM_FLAGS_GTT     ? Backing::shared
                          : arguments.flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR ? Backing::user
                                                                              : Backing::none;
  if (!process_.addresses.create_block(arguments.va_addr, arguments.size, backing, *gpu, arguments.mmap_offset)) {
    return ENOMEM;
  }
  arguments.handle = arguments.mmap_offset = arguments.va_addr;
  return 0;
}

template <class Arguments>
int Kfd::set_mapped(Arguments& arguments, bool mapped) {
  const auto* gpu_ids = reinterpret_cast<const u32*>(arguments.device_ids_array_ptr);
  for (; arguments.n_success < arguments.n_devices; arguments.n_success++) {
    const auto gpu = gpu_of(gpu_ids[arguments.n_success]);
    if (!gpu || !process_.addresses.set_mapped(arguments.handle, *gpu, mapped)) return EINVAL;
  }
  return 0;
}

int Kfd::handle(kfd_ioctl_svm_args& arguments) {
  const std::span attributes(static_cast<kfd_ioctl_svm_attribute*>(arguments.attrs), arguments.nattr);
  const u64 address = arguments.start_addr, size = arguments.size;
  if (size == 0 || address + size < address) return EINVAL;
  return found(arguments.op == KFD_IOCTL_SVM_OP_SET_ATTR ? process_.advice.set(address, size, attributes)
                                                         : process_.advice.get(address, size, attributes));
}

int Kfd::handle(kfd_ioctl_create_queue_args& arguments) {
  const auto gpu = gpu_of(arguments.gpu_id);
  const u32 type = arguments.queue_type;
  const bool copies =
      type == KFD_IOC_QUEUE_TYPE_SDMA || type == KFD_IOC_QUEUE_TYPE_SDMA_XGMI || type == kSdmaQueueByEngine;
  if (!gpu || arguments.ring_size == 0) return EINVAL;
  if (!copies && type != KFD_IOC_QUEUE_TYPE_COMPUTE_AQL) {
    throw Unsupported("the program asked for a PM4 queue, and lanewise has only AQL and copy queues");
  }

  const std::lock_guard lock(mutex_);
  u32 id = 0;
  while (queues_.contains(id)) id++;
  if (id >= kMostQueues) return ENOMEM;
  arguments.queue_id = id;
  arguments.doorbell_offset = 0;  // nothing reads the doorbells, so they may all be one
  queues_[id] = std::make_unique<Queue>(process_, *gpu, arguments, copies ? process_sdma : process_aql);
  return 0;
}

int Kfd::handle(kfd_ioctl_destroy_queue_args& arguments) {
  std::unique_lock lock(mutex_);
  const auto queue = queues_.extract(arguments.queue_id);
  lock.unlock();
  return found(!queue.empty());
}

int Kfd::handle(kfd_ioctl_create_event_args& arguments) {
  const auto id = process_.events.create(arguments.event_type, arguments.auto_reset);
  if (!id) return ENOMEM;
  arguments.event_id = arguments.event_trigger_data = arguments.event_slot_index = *id;
  arguments.event_page_offset = 1;  // anything but zero gives the signal a mailbox
  return 0;
}

int Kfd::handle(kfd_ioctl_wait_events_args& arguments) {
  process_.waiting.poke();  // it may be waiting for work that it has just queued
  const std::span events(reinterpret_cast<kfd_event_data*>(arguments.events_ptr), arguments.num_events);
  switch (process_.events.wait(events, arguments.wait_for_all, arguments.timeout)) {
    case Events::Outcome::complete: arguments.wait_result = KFD_IOC_WAIT_RESULT_COMPLETE; return 0;
    case Events::Outcome::timed_out: arguments.wait_result = KFD_IOC_WAIT_RESULT_TIMEOUT; return 0;
    default: arguments.wait_result = KFD_IOC_WAIT_RESULT_FAIL; return EINVAL;
  }
}

}  // namespace lanewise::driver
