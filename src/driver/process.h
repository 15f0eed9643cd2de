#pragma once

#include "base/error.h"
#include "driver/address_space.h"
#include "driver/clock.h"
#include "driver/events.h"
#include "driver/kfd.h"
#include "driver/launcher.h"
#include "driver/loaded_code.h"
#include "driver/quarantine.h"
#include "driver/session.h"
#include "driver/svm_attributes.h"
#include "driver/waiting.h"

namespace lanewise::driver {

/// All that the driver keeps for one process of a program.
struct Process {
  explicit Process(Session& session) : session(session) {}

  /// The one that has opened /dev/kfd here, if any. A forked child starts without, as under the real driver.
  static inline std::atomic<Process*> current = nullptr;

  Session& session;
  const target::Gpu& gpu = session.gpu();
  std::atomic<bool> xnack = false;

  AddressSpace addresses{session.gpu_count(), gpu.memory_bytes};
  Quarantine quarantine;
  SvmAttributes advice;
  LoadedCode code;
  Events events;
  Waiting waiting;
  Launcher launcher{session, addresses, code};
  Clock clock{launcher.models_time()};
  Kfd kfd{*this};  // last, because its queues use all the rest
};

}  // namespace lanewise::driver
