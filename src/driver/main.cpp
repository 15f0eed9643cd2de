// liblanewise-driver.so: what the preloaded library and the ROCm runtime call.
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "base/host.h"
#include "driver/entry.h"
#include "driver/fat_binaries.h"
#include "driver/hsa_hooks.h"
#include "driver/old_runtimes.h"
#include "driver/process.h"
#include "driver/signals_blocked.h"
#include "driver/topology.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace lanewise::driver {
namespace {

Session& session() {
  static Session* const joined = [] {
    try {
      const char* folder = std::getenv(kSessionVariable);
      return new Session(folder ? folder : "");
    } catch (const std::exception& error) {
      std::fprintf(stderr, "lanewise: cannot join the run that started this process: %s\n", cause_of(error).c_str());
      _exit(kFailureStatus);
    }
  }();
  return *joined;
}

/// No exception may cross into the program.
template <auto Function, class... Arguments>
auto guarded(Arguments... arguments) noexcept {
  try {
    return Function(arguments...);
  } catch (const std::exception& error) {
    session().fail(cause_of(error));
  }
}

int open_device() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (!Process::current) {
    const SignalsBlocked blocked;
    Process::current = new Process(session());
    pthread_atfork(nullptr, nullptr, [] { Process::current = nullptr; });
  }
  return fcntl(Process::current.load()->addresses.file(), F_DUPFD_CLOEXEC, 0);
}

bool is_same_file(int first, int second) {
  struct stat a, b;
  return fstat(first, &a) == 0 && fstat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

int device_ioctl(int file, unsigned long request, void* arguments) {
  Process* process = Process::current;
  static std::atomic<int> known = -1;  // the runtime opens it once, and a launch makes several calls
  if (!process || (file != known && !is_same_file(file, process->addresses.file()))) return -1;
  known = file;
  return process->kfd.ioctl(request, arguments);
}

/// The first process to need it writes it, for all.
const char* topology_folder() {
  static const std::string folder = [] {
    target::Gpu gpu = session().gpu();
    gpu.target = presented_target(gpu);
    std::string path = fmt::format("{}/topology-{}", session().folder(), gpu.target->name);
    if (access(path.c_str(), F_OK) != 0) {
      const std::string draft = fmt::format("{}-{}", path, getpid());
      write_topology(draft, gpu, session().gpu_count());
      std::ignore = std::rename(draft.c_str(), path.c_str());  // fails if another process was quicker
    }
    return path;
  }();
  return folder.c_str();
}

const char* card_name() {
  static const std::string name = "AMD " + session().gpu().title;
  return name.c_str();
}

void unmapping(void* address, size_t size) {
  Process* process = Process::current;
  if (!process) return;
  process->addresses.host_unmapping(reinterpret_cast<u64>(address), size);
  process->advice.forget(reinterpret_cast<u64>(address), size);
}

u32 family() { return family_id(*session().gpu().target); }
const void* file_for_hip(const char* path) { return adapt_file(session(), path); }

/// A program's own kernels are registered before its first call to HIP.
const void* image_for_hip(const void* image) {
  static std::once_flag first;
  std::call_once(first, [] { keep_events_on_the_modelled_clock(session()); });
  return adapt_image(session(), image);
}

void attach_to_runtime(void* api_table) {
  install_hsa_hooks(api_table);
  if (!has_gpu_agent(api_table)) explain_missing_gpu(session());
}

}  // namespace

EXPORT const Entry lanewise_driver = {
    .open_device = guarded<open_device>,
    .ioctl = guarded<device_ioctl>,
    .topology_folder = guarded<topology_folder>,
    .card_name = guarded<card_name>,
    .family_id = guarded<family>,
    .unmapping = guarded<unmapping>,
    .adapt_image = guarded<image_for_hip>,
    .adapt_file = guarded<file_for_hip>,
};

/// The runtime calls this in each library that HSA_TOOLS_LIB names.
EXPORT bool OnLoad(void* api_table, u64 /*version*/, u64 /*failed_count*/, const char* const* /*failed*/) {
  guarded<attach_to_runtime>(api_table);
  return true;
}

// The linker sends every static destructor of this library here, LLVM's too. None may run: while a program exits,
// HIP's own exit handlers still launch kernels and wait for them.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" int __wrap___cxa_atexit(void (* /*destructor*/)(void*), void* /*object*/, void* /*library*/) { return 0; }

}  // namespace lanewise::driver
