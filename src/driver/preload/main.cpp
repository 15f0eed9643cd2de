// The library that is preloaded into a program and all its children. It stands in for the few functions through which
// the ROCm runtime finds a GPU. Shells and compilers get it too, so it is tiny and needs only libc.
#undef _FORTIFY_SOURCE
#include <amdgpu.h>
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/kfd_ioctl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "driver/entry.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

/// The function that this one stands in for.
#define NEXT(name)                                     \
  ([] {                                                \
    static std::atomic<void*> next;                    \
    if (!next) next = find_next(#name);                \
    return reinterpret_cast<decltype(&(name))>(+next); \
  }())

namespace {

using lanewise::driver::Entry;

constexpr char kHipLibrary[] = "libamdhip64";

std::atomic<const Entry*> loaded;

[[noreturn]] void fail(const char* what, const char* why) {
  fprintf(stderr, "lanewise: %s: %s\n", what, why);
  _exit(125);
}

void* find_next(const char* name) {
  if (void* function = dlsym(RTLD_NEXT, name)) return function;
  // Python loads HIP privately, where RTLD_NEXT does not look.
  const char* path = nullptr;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* found) {
        if (strstr(library->dlpi_name, kHipLibrary)) *static_cast<const char**>(found) = library->dlpi_name;
        return 0;
      },
      static_cast<void*>(&path));
  void* hip = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  void* function = hip ? dlsym(hip, name) : nullptr;
  if (!function) fail(name, "no library of the program's has this function");
  return function;
}

const Entry& driver() {
  if (const Entry* entry = loaded) return *entry;
  const char* session = getenv(lanewise::driver::kSessionVariable);
  if (!session) fail(lanewise::driver::kSessionVariable, "the program has taken this out of its environment");
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", session, lanewise::driver::kDriverLibrary);
  void* library = dlopen(path, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  void* entry = library ? dlsym(library, "lanewise_driver") : nullptr;
  if (!entry) fail("cannot load the virtual GPU", dlerror());
  return *(loaded = static_cast<const Entry*>(entry));
}

/// What follows `prefix`, or null.
const char* after(const char* prefix, const char* text) {
  return text && strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : nullptr;
}

/// A path, or what takes its place.
class Redirected {
 public:
  explicit Redirected(const char* path) : path_(path) {
    const char* rest = after("/sys/devices/virtual/kfd/kfd/topology", path);
    if (!rest) rest = after("/sys/class/kfd/kfd/topology", path);
    if (after("/sys/module/amdgpu/initstate", path)) rest = "/initstate";
    if (!rest) return;
    snprintf(buffer_, sizeof buffer_, "%s%s", driver().topology_folder(), rest);
    path_ = buffer_;
  }
  operator const char*() const { return path_; }

 private:
  const char* path_;
  char buffer_[PATH_MAX];
};

template <class Open>
int open_file(const char* path, Open open) {
  const char* rest = after("/dev/kfd", path);
  if ((rest && !*rest) || (loaded && after("/dev/dri/renderD", path))) return driver().open_device();
  return open(Redirected(path));
}

mode_t mode_in(int flags, va_list rest) {
  return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
}

}  // namespace

// libc

#define OPEN(name)                                                                           \
  EXPORT int name(const char* path, int flags, ...) {                                        \
    va_list rest;                                                                            \
    va_start(rest, flags);                                                                   \
    const mode_t mode = mode_in(flags, rest);                                                \
    va_end(rest);                                                                            \
    return open_file(path, [&](const char* real) { return NEXT(name)(real, flags, mode); }); \
  }
OPEN(open)
OPEN(open64)

EXPORT FILE* fopen(const char* path, const char* mode) { return NEXT(fopen)(Redirected(path), mode); }
EXPORT FILE* fopen64(const char* path, const char* mode) { return NEXT(fopen64)(Redirected(path), mode); }
EXPORT DIR* opendir(const char* path) { return NEXT(opendir)(Redirected(path)); }

EXPORT int ioctl(int file, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* arguments = va_arg(rest, void*);
  va_end(rest);
  const bool for_kfd = _IOC_TYPE(request) == AMDKFD_IOCTL_BASE && _IOC_SIZE(request) != 0;  // a console's have no size
  const int error = loaded && for_kfd ? driver().ioctl(file, request, arguments) : -1;
  if (error < 0) return NEXT(ioctl)(file, request, arguments);
  if (error > 0) errno = error;
  return error > 0 ? -1 : 0;
}

// This is how HIP frees managed memory. Other callers are left alone: one may be an allocator that holds its locks.
EXPORT int munmap(void* address, size_t size) noexcept {
  if (!loaded) return syscall(SYS_munmap, address, size);  // it may be too early for dlsym
  dl_find_object caller;
  if (_dl_find_object(__builtin_return_address(0), &caller) == 0 && strstr(caller.dlfo_link_map->l_name, kHipLibrary)) {
    driver().unmapping(address, size);
  }
  return NEXT(munmap)(address, size);
}

// Older versions of rocminfo ask this before they start.
EXPORT FILE* popen(const char* command, const char* mode) {
  return NEXT(popen)(strcmp(command, "lsmod | grep amdgpu") == 0 ? "echo amdgpu 0 0" : command, mode);
}

// libdrm

EXPORT int drmOpenRender(int /*minor*/) { return driver().open_device(); }
EXPORT int drmClose(int file) { return close(file); }

EXPORT int amdgpu_device_initialize(int /*file*/, uint32_t* major, uint32_t* minor, amdgpu_device_handle* device) {
  if (!loaded) return -ENODEV;
  *major = 3;
  *minor = 57;
  *device = reinterpret_cast<amdgpu_device_handle>(&loaded);
  return 0;
}
EXPORT int amdgpu_device_deinitialize(amdgpu_device_handle /*device*/) { return 0; }
EXPORT int amdgpu_device_get_fd(amdgpu_device_handle /*device*/) { return driver().open_device(); }
EXPORT const char* amdgpu_get_marketing_name(amdgpu_device_handle /*device*/) { return driver().card_name(); }

EXPORT int amdgpu_query_gpu_info(amdgpu_device_handle /*device*/, amdgpu_gpu_info* info) {
  *info = {};
  info->family_id = driver().family_id();
  info->gpu_counter_freq = 100'000;  // s_memrealtime's, in kHz
  return 0;
}

// HIP

// NOLINTNEXTLINE(bugprone-reserved-identifier): the compiler calls it, for each file with kernels
EXPORT void* __hipRegisterFatBinary(const void* data) {
  struct Wrapper {
    uint32_t magic, version;
    const void *image, *unused;
  };
  constexpr uint32_t kMagic = 0x48495046;  // "HIPF"
  const auto* wrapper = static_cast<const Wrapper*>(data);
  const void* image = wrapper->magic == kMagic ? driver().adapt_image(wrapper->image) : wrapper->image;
  if (auto* other = image == wrapper->image ? nullptr : static_cast<Wrapper*>(malloc(sizeof(Wrapper)))) {
    *other = {wrapper->magic, wrapper->version, image, wrapper->unused};
    wrapper = other;  // HIP may keep it
  }
  return NEXT(__hipRegisterFatBinary)(wrapper);
}

EXPORT int hipModuleLoadData(void* module, const void* image) {
  return NEXT(hipModuleLoadData)(module, driver().adapt_image(image));
}

EXPORT int hipModuleLoadDataEx(void* module, const void* image, unsigned count, void* options, void* values) {
  return NEXT(hipModuleLoadDataEx)(module, driver().adapt_image(image), count, options, values);
}

EXPORT int hipModuleLoad(void* module, const char* path) {
  const void* image = driver().adapt_file(path);
  return image ? NEXT(hipModuleLoadData)(module, image) : NEXT(hipModuleLoad)(module, path);
}
