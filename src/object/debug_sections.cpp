// LLVM's DWARF reader can find these by itself, but it then ends the process if the file is damaged.
#include "object/debug_sections.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Object/Decompressor.h>
#include <llvm/Object/ELF.h>

#include <cstring>

#include "object/checked.h"

namespace lanewise::object {
namespace {

using namespace llvm::ELF;
using File = llvm::object::ELF64LEFile;
using Section = File::Elf_Shdr;

constexpr u64 kMaxCompressionRatio = 1000;

class Reader {
 public:
  Reader(std::string_view elf, const Image& image)
      : file_(checked(File::create(elf))), sections_(checked(file_.sections())) {
    if (!image.relocatable) return;
    for (const Segment& segment : image.segments) addresses_[segment.section] = segment.address;
    for (const Section& section : sections_) {
      if (section.sh_type == SHT_RELA || section.sh_type == SHT_REL) relocations_[section.sh_info] = &section;
    }
  }

  std::map<std::string, Bytes> read() {
    std::map<std::string, Bytes> found;
    for (u32 index = 0; index < sections_.size(); ++index) {
      const Section& section = sections_[index];
      const std::string_view name = checked(file_.getSectionName(section));
      if (!name.starts_with(".debug_") || (section.sh_flags & SHF_GROUP)) continue;  // those hold only types
      const auto [entry, added] = found.try_emplace(std::string(name.substr(1)), content_of(section));
      if (added && relocations_.contains(index)) entry->second = relocated(entry->second.view, *relocations_[index]);
    }
    return found;
  }

 private:
  Bytes content_of(const Section& section) const {
    const std::string_view stored = llvm::toStringRef(checked(file_.getSectionContents(section)));
    if (!(section.sh_flags & SHF_COMPRESSED)) return {stored};
    auto decompressor = checked(llvm::object::Decompressor::create("", stored, true, true));
    if (decompressor.getDecompressedSize() > kMaxCompressionRatio * stored.size()) throw InputError("it is damaged");
    std::string plain;
    checked(decompressor.resizeAndDecompress(plain));
    return Bytes::holding(std::move(plain));
  }

  Bytes relocated(std::string_view original, const Section& relocations) {
    std::string content(original);
    const Section* symbols = checked(file_.getSection(relocations.sh_link));
    const auto apply = [&](const File::Elf_Rel& entry, std::optional<u64> addend) {
      const u32 type = entry.getType(false), bytes = type == R_AMDGPU_ABS64 ? 8 : 4;
      if (type != R_AMDGPU_ABS64 && type != R_AMDGPU_ABS32) return;
      if (content.size() < bytes || entry.r_offset > content.size() - bytes) throw InputError("it is damaged");
      u64 value = 0;
      std::memcpy(&value, &content[entry.r_offset], bytes);
      const File::Elf_Sym* symbol = checked(file_.getRelocationSymbol(entry, symbols));
      value = addend.value_or(value) + (symbol ? addresses_[symbol->st_shndx] + symbol->st_value : 0);
      std::memcpy(&content[entry.r_offset], &value, bytes);
    };
    if (relocations.sh_type == SHT_REL) {
      for (const auto& entry : checked(file_.rels(relocations))) apply(entry, std::nullopt);
    } else {
      for (const auto& entry : checked(file_.relas(relocations))) apply(entry, entry.r_addend);
    }
    return Bytes::holding(std::move(content));
  }

  File file_;
  llvm::ArrayRef<Section> sections_;
  // By the index of a section. One that is not loaded counts from zero.
  std::map<u32, u64> addresses_;
  std::map<u32, const Section*> relocations_;
};

}  // namespace

std::map<std::string, Bytes> read_debug_sections(std::string_view elf, const Image& image) {
  return Reader(elf, image).read();
}

}  // namespace lanewise::object
