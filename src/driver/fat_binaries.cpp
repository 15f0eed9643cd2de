#include "driver/fat_binaries.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace lanewise::driver {
namespace {

constexpr std::string_view kPlainMagic = "__CLANG_OFFLOAD_BUNDLE__", kCompressedMagic = "CCOB";
constexpr std::string_view kRealTarget = "gfx950", kStandIn = "gfx942", kTriple = "amdgcn-amd-amdhsa--";
/// Larger ones are not unpacked only to see their targets.
constexpr u64 kSmallCompressedBytes = 1 << 20;

template <class T>
T read_at(const char* start, u64 offset) {
  T value;
  std::memcpy(&value, start + offset, sizeof value);
  return value;
}

bool begins_with(const char* image, std::string_view magic) { return strncmp(image, magic.data(), magic.size()) == 0; }

/// HIP is given only an address. Zero for a format that does not tell.
u64 image_size(const char* image) {
  if (begins_with(image, ELFMAG)) {
    const auto header = read_at<Elf64_Ehdr>(image, 0);
    return header.e_shoff + u64{header.e_shnum} * header.e_shentsize;
  }
  if (begins_with(image, kCompressedMagic)) {
    const u16 version = read_at<u16>(image, 4);
    return version == 2 ? read_at<u32>(image, 8) : version == 3 ? read_at<u64>(image, 8) : 0;
  }
  if (!begins_with(image, kPlainMagic)) return 0;
  u64 position = kPlainMagic.size() + sizeof(u64), end = 0;
  for (u64 left = read_at<u64>(image, kPlainMagic.size()); left > 0; left--) {
    const auto [offset, size, id_length] = read_at<std::array<u64, 3>>(image, position);
    position += 3 * sizeof(u64) + id_length;
    end = std::max(end, offset + size);
  }
  return std::max(position, end);
}

std::string bundle_of(std::string_view id, std::string_view code_object) {
  constexpr u64 kCodeOffset = 4096;
  const u64 numbers[] = {1, kCodeOffset, code_object.size(), id.size()};
  std::string bundle = fmt::format("{}{}{}", kPlainMagic, as_text(std::as_bytes(std::span(numbers))), id);
  bundle.resize(kCodeOffset);
  return bundle.append(code_object);
}

std::string relabel(std::string_view code_object, std::string_view from, std::string_view to) {
  std::string copy = replace_all(code_object, fmt::format("{}{}", kTriple, from), fmt::format("{}{}", kTriple, to));
  copy[offsetof(Elf64_Ehdr, e_flags)] = static_cast<char>(target::find_target(to)->elf_machine);
  copy[EI_NIDENT - 1] = static_cast<char>(to == kStandIn);  // padding, which marks the disguise
  return copy;
}

/// The program or library that holds an address; empty if none does.
std::string file_holding(const void* address) {
  Dl_info info;
  link_map* library = nullptr;
  if (!dladdr1(address, &info, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP)) return {};
  std::error_code ignored;
  return std::filesystem::canonical(*library->l_name ? library->l_name : "/proc/self/exe", ignored);
}

bool runtime_lacks(std::string_view target) {
  struct Search {
    std::string_view text;
    bool has_runtime = false, found = false;
  } search{target};
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* data) {
        if (!strstr(library->dlpi_name, "libhsa-runtime64")) return 0;
        auto& search = *static_cast<Search*>(data);
        search.has_runtime = true;
        for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD) continue;
          const auto* start = reinterpret_cast<const void*>(library->dlpi_addr + segment.p_vaddr);
          search.found |= memmem(start, segment.p_filesz, search.text.data(), search.text.size()) != nullptr;
        }
        return 0;
      },
      &search);
  return search.has_runtime && !search.found;
}

/// HIP does not say when it has done with an image, so each distinct one is kept.
const void* keep(std::string image) {
  static std::mutex mutex;
  static std::set<std::string> kept;
  const std::lock_guard lock(mutex);
  return kept.insert(std::move(image)).first->data();
}

void warn_once(Session& session, const std::string& warning) {
  static std::mutex mutex;
  static std::set<std::string> given;
  const std::lock_guard lock(mutex);
  if (given.insert(warning).second) session.add({.warnings = {warning}}, true);
}

/// Null if the image will do as it is.
const void* adapt(Session& session, const Bytes& image, const std::string& name) {
  const target::Target &real = *session.gpu().target, &presented = *presented_target(session.gpu());
  if (&real == &presented && image.view.starts_with(kCompressedMagic) && image.view.size() > kSmallCompressedBytes) {
    return nullptr;
  }
  object::Bundle entries;
  object::for_each_bundle(image, name, [&](object::Bundle bundle) { entries = std::move(bundle); });
  const auto own = std::ranges::find_if(entries, [&](const auto& entry) { return entry.processor == real.name; });
  if (&real != &presented && own != entries.end()) {
    const std::string id = fmt::format("hipv4-{}{}{}", kTriple, presented.name, own->features);
    return keep(bundle_of(id, disguise(own->bytes.view)));
  }

  std::vector<std::string> held;
  for (const object::BundleEntry& entry : entries) {
    if (has_code_for(entry, presented)) return nullptr;
    held.push_back(entry.processor + entry.features);
  }
  if (!held.empty()) warn_once(session, describe_mismatch(name, held, session.gpu()));
  return nullptr;
}

}  // namespace

bool has_code_for(const object::BundleEntry& entry, const target::Target& target) {
  if (entry.features.find("sramecc-") != std::string::npos && target.is_cdna()) return false;
  if (entry.processor == target.name || entry.processor == "amdgcnspirv") return true;
  const target::Target* code = target::find_target(entry.processor);
  return code && code->is_generic() && runs_on(*code, target);
}

std::string describe_mismatch(std::string_view file, std::span<const std::string> held, const target::Gpu& gpu) {
  return fmt::format(
      "{} has code for {}, but none for {} ({}): choose one of those with --gpu, or build it with "
      "--offload-arch={}",
      file, join(held), gpu.target->name, gpu.name, gpu.target->name);
}

const target::Target* presented_target(const target::Gpu& gpu) {
  if (gpu.target->name != kRealTarget) return gpu.target;
  static const bool too_old = runtime_lacks(kRealTarget);
  return too_old ? target::find_target(kStandIn) : gpu.target;
}

const void* adapt_image(Session& session, const void* image) {
  const auto* start = static_cast<const char*>(image);
  const std::string_view bytes(start, start ? image_size(start) : 0);
  if (bytes.empty()) return image;
  const std::string file = file_holding(image);
  try {
    if (const void* other = adapt(session, {bytes}, file.empty() ? "a module" : file)) return other;
  } catch (const InputError&) {
    return image;  // HIP has its own error for what is damaged
  }
  // HIP finds an image's file in /proc/self/maps, and takes the path to end at a space. A copy has no file.
  return std::ranges::any_of(file, is_space) ? keep(std::string(bytes)) : image;
}

const void* adapt_file(Session& session, const char* path) {
  try {
    return path && file_exists(path) ? adapt(session, read_file(path, u64{1} << 40), path) : nullptr;
  } catch (const InputError&) {
    return nullptr;
  }
}

std::string disguise(std::string_view code_object) {
  if (code_object.size() < sizeof(Elf64_Ehdr)) throw InputError("a code object is cut short");
  return relabel(code_object, kRealTarget, kStandIn);
}

std::string undisguise(std::string_view code_object) {
  const bool disguised = code_object.size() >= sizeof(Elf64_Ehdr) && code_object[EI_NIDENT - 1] == 1;
  return disguised ? relabel(code_object, kStandIn, kRealTarget) : std::string(code_object);
}

}  // namespace lanewise::driver
