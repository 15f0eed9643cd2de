#include "object/line_table.h"

#include <llvm/DebugInfo/DWARF/DWARFCompileUnit.h>
#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/Object/ObjectFile.h>

#include <algorithm>
#include <map>

namespace lanewise::object {
namespace {

/// Where the compiler's and the runtime's own inline functions live.
bool is_system_header(std::string_view path) {
  constexpr std::string_view kMarks[] = {"<lanewise>", "/include/hip/", "/lib/clang/", "/include/c++/"};
  return std::ranges::any_of(kMarks, [&](std::string_view mark) { return path.find(mark) != path.npos; });
}

}  // namespace

struct LineTable::Dwarf {
  explicit Dwarf(std::string_view elf) {
    // Damaged debug information only costs the source lines.
    const auto ignore = [](llvm::Error error) { llvm::consumeError(std::move(error)); };
    auto opened = llvm::object::ObjectFile::createELFObjectFile({elf, ""});
    if (!opened) {
      ignore(opened.takeError());
      return;
    }
    file = std::move(*opened);
    context = llvm::DWARFContext::create(*file, llvm::DWARFContext::ProcessDebugRelocations::Process, nullptr, "",
                                         ignore, ignore);
  }

  llvm::DIInliningInfo frames(llvm::object::SectionedAddress place, llvm::DILineInfoSpecifier wanted) {
    llvm::DWARFUnit* unit = context->getCompileUnitForCodeAddress(place.Address);
    if (!unit || has_functions(*unit)) return context->getInliningInfoForAddress(place, wanted);
    // Assembly has only labels, and LLVM would search them all for a function again at each address.
    llvm::DIInliningInfo found;
    const auto* lines = context->getLineTableForUnit(unit);
    if (llvm::DILineInfo line;
        lines && lines->getFileLineInfoForAddress(place, false, unit->getCompilationDir(), wanted.FLIKind, line))
      found.addFrame(line);
    return found;
  }

  bool has_functions(llvm::DWARFUnit& unit) {
    const auto [known, is_new] = units_with_functions.try_emplace(&unit);
    if (is_new) {
      known->second = std::ranges::any_of(
          unit.dies(), [&](const auto& entry) { return llvm::DWARFDie(&unit, &entry).isSubroutineDIE(); });
    }
    return known->second;
  }

  std::map<const llvm::DWARFUnit*, bool> units_with_functions;
  std::unique_ptr<llvm::object::ObjectFile> file;
  std::unique_ptr<llvm::DWARFContext> context;
};

LineTable::LineTable(std::string_view elf, const Image& image) : elf_(elf), image_(image) {}
LineTable::~LineTable() = default;

std::vector<SourceFrame> LineTable::find(u64 address) {
  const std::scoped_lock lock(mutex_);
  if (!dwarf_) dwarf_ = std::make_unique<Dwarf>(elf_);
  const Segment* segment = image_.segment_at(address);
  if (!dwarf_->context || !segment) return {};

  llvm::object::SectionedAddress place{address};
  if (image_.relocatable) place = {address - segment->address, segment->section};
  using Kind = llvm::DILineInfoSpecifier::FileLineInfoKind;
  const llvm::DIInliningInfo full = dwarf_->frames(place, {Kind::AbsoluteFilePath, llvm::DINameKind::ShortName});
  const llvm::DIInliningInfo brief = dwarf_->frames(place, {Kind::RelativeFilePath});
  std::vector<SourceFrame> found;
  for (u32 depth = 0; depth < std::min(full.getNumberOfFrames(), brief.getNumberOfFrames()); ++depth) {
    const llvm::DILineInfo& frame = full.getFrame(depth);
    if (frame.Line == 0) continue;
    // An OpenCL kernel is a stub of the same name, with its body inlined.
    if (!found.empty() && found.back().function == frame.FunctionName && depth + 1 == full.getNumberOfFrames()) break;
    if (found.size() == 1 && is_system_header(found[0].line.path)) found.clear();
    found.push_back({frame.FunctionName == llvm::DILineInfo::BadString ? "" : frame.FunctionName,
                     {brief.getFrame(depth).FileName, frame.Line, frame.Column, frame.FileName}});
  }
  return found;
}

}  // namespace lanewise::object
