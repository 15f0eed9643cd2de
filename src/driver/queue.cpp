#include "driver/queue.h"

#include <pthread.h>

#include <chrono>
#include <cstdlib>

#include "base/host.h"
#include "driver/process.h"
#include "driver/signals_blocked.h"
#include "driver/topology.h"

namespace lanewise::driver {
namespace {

struct Stopped {};
struct Unreachable {
  u64 address;
};

constexpr std::chrono::seconds kTimeToReact{5};

}  // namespace

Queue::Queue(Process& process, u32 gpu, const kfd_ioctl_create_queue_args& layout, Processor processor)
    : process(process), gpu(gpu), layout(layout) {
  const SignalsBlocked blocked;
  thread_ = std::thread(&Queue::run, this, processor);
}

Queue::~Queue() {
  stopping_ = true;
  process.waiting.poke();
  thread_.join();
}

void Queue::run(Processor processor) {
  pthread_setname_np(pthread_self(), "lanewise-queue");
  try {
    processor(*this);
  } catch (const Stopped&) {
    return;
  } catch (const Unreachable& fault) {
    process.session.add_finding("out-of-bounds", fmt::format("a copy or a packet reached for {:#x}, {}", fault.address,
                                                             process.addresses.memory(gpu)->describe(fault.address)));
    raise_memory_fault(fault.address);
  } catch (const std::exception& error) {
    process.session.fail(cause_of(error));
  }

  // The queue is dead, as on a card. The runtime now ends the program; if it doesn't, the program would wait for ever.
  process.waiting.until([&] { return stopping_.load(); }, kTimeToReact);
  if (!stopping_) std::abort();
}

void Queue::wait_until(const std::function<bool()>& ready) {
  process.waiting.until([&] { return stopping_ || ready(); });
  if (stopping_) throw Stopped{};
}

std::span<std::byte> Queue::reach(u64 address, u64 size) const {
  const auto allocation = process.addresses.memory(gpu)->find(address);
  if (!allocation) throw Unreachable{address};
  return allocation->bytes().subspan(address - allocation->address, std::min(size, allocation->end() - address));
}

std::byte* Queue::reach_all(u64 address, u64 size) const {
  const std::span<std::byte> bytes = reach(address, size);
  if (bytes.size() < size) throw Unreachable{address + bytes.size()};
  return bytes.data();
}

void Queue::add_to_signal(u64 handle, i64 amount) const {
  auto& signal = at<hsa::Signal>(handle);
  const hsa::Signal before = {.event_mailbox = signal.event_mailbox, .event_id = signal.event_id};
  __atomic_fetch_add(&signal.value, amount, __ATOMIC_ACQ_REL);  // its owner may now reuse it
  if (before.event_mailbox) process.events.set(before.event_id);
  process.waiting.poke();
}

void Queue::raise_memory_fault(u64 address) const {
  process.events.set_memory_fault({.failure = {.NotPresent = 1}, .va = address, .gpu_id = kFirstGpuId + gpu});
}

}  // namespace lanewise::driver
