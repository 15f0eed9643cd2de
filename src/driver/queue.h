#pragma once

#include <linux/kfd_ioctl.h>

#include <atomic>
#include <functional>
#include <span>
#include <thread>

#include "driver/hsa_abi.h"

namespace lanewise::driver {

struct Process;

/// A ring of packets and the thread that works through it, in order.
class Queue {
 public:
  /// Runs packets until it throws, or returns after a fault.
  using Processor = void (*)(Queue&);

  Queue(Process& process, u32 gpu, const kfd_ioctl_create_queue_args& layout, Processor processor);
  /// Stops whatever is running.
  ~Queue();

  Process& process;
  const u32 gpu;
  const kfd_ioctl_create_queue_args layout;

  const std::atomic<bool>& stopping() const { return stopping_; }
  /// Throws if the queue is destroyed first.
  void wait_until(const std::function<bool()>& ready);

  /// As much of the range as is in one allocation. Where there is none, throws what becomes a memory fault.
  std::span<std::byte> reach(u64 address, u64 size) const;
  template <class T>
  T& at(u64 address) const {
    return *reinterpret_cast<T*>(reach_all(address, sizeof(T)));
  }

  /// Adds to a signal's value and wakes whoever waits for it.
  void add_to_signal(u64 handle, i64 amount) const;
  /// Tells the runtime as a card would.
  void raise_memory_fault(u64 address) const;

 private:
  std::byte* reach_all(u64 address, u64 size) const;
  void run(Processor processor);

  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

/// Compute queues: HSA's Architected Queuing Language.
void process_aql(Queue& queue);
/// Copy queues.
void process_sdma(Queue& queue);

}  // namespace lanewise::driver
