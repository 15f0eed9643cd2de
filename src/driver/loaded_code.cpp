#include "driver/loaded_code.h"

#include "driver/fat_binaries.h"

namespace lanewise::driver {

void LoadedCode::add(const Place& place, std::string_view elf) {
  Bytes copy = Bytes::holding(undisguise(elf));
  const std::lock_guard lock(mutex_);
  entries_[place.address] = {place, std::move(copy)};
}

std::vector<u64> LoadedCode::remove(u64 executable) {
  const std::lock_guard lock(mutex_);
  std::vector<u64> addresses;
  for (const auto& [address, entry] : entries_) {
    if (entry.place.executable == executable) addresses.push_back(address);
  }
  for (const u64 address : addresses) entries_.erase(address);
  return addresses;
}

std::optional<launch::Module> LoadedCode::at(u64 address) {
  const std::lock_guard lock(mutex_);
  const auto after = entries_.upper_bound(address);
  if (after == entries_.begin()) return std::nullopt;
  Entry& entry = std::prev(after)->second;
  if (address - entry.place.address >= entry.place.size) return std::nullopt;
  if (!entry.code) entry.code = object::CodeObject::parse(entry.elf, "the program's code object");
  return launch::Module{entry.code, entry.place.base};
}

}  // namespace lanewise::driver
