#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "driver/queue.h"

namespace lanewise::driver {

/// /dev/kfd, for one process: the ioctls of linux/kfd_ioctl.h.
class Kfd {
 public:
  explicit Kfd(Process& process) : process_(process) {}

  /// Returns zero or an errno value. Any thread may call it.
  int ioctl(unsigned long request, void* arguments);

 private:
  std::optional<u32> gpu_of(u32 gpu_id) const;

  int handle(kfd_ioctl_get_process_apertures_new_args& arguments) const;
  int handle(kfd_ioctl_get_available_memory_args& arguments) const;
  int handle(kfd_ioctl_alloc_memory_of_gpu_args& arguments);
  template <class Arguments>
  int set_mapped(Arguments& arguments, bool mapped);
  int handle(kfd_ioctl_svm_args& arguments);
  int handle(kfd_ioctl_set_xnack_mode_args& arguments);
  int handle(kfd_ioctl_create_queue_args& arguments);
  int handle(kfd_ioctl_destroy_queue_args& arguments);
  int handle(kfd_ioctl_create_event_args& arguments);
  int handle(kfd_ioctl_wait_events_args& arguments);

  Process& process_;
  std::mutex mutex_;
  std::map<u32, std::unique_ptr<Queue>> queues_;
};

}  // namespace lanewise::driver
