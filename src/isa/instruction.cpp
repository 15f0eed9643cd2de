#include "isa/instruction.h"

namespace lanewise::isa {

std::string_view name(Encoding encoding) {
  static constexpr std::string_view kNames[] = {
      "illegal", "SOP1", "SOP2", "SOPK",   "SOPC",    "SOPP",  "VOP1",  "VOP2", "VOPC", "VOP3",   "VOP3P", "VOPD",
      "SMEM",    "DS",   "FLAT", "GLOBAL", "SCRATCH", "MUBUF", "MTBUF", "MIMG", "EXP",  "VINTRP", "LDSDIR"};
  return kNames[static_cast<u32>(encoding)];
}

std::string_view name(Extension extension) {
  static constexpr std::string_view kNames[] = {"", "SDWA", "DPP16", "DPP8"};
  return kNames[static_cast<u32>(extension)];
}

std::string_view without_suffix(std::string_view mnemonic) {
  for (const std::string_view suffix : {"_dpp", "_sdwa", "_e32", "_e64"})
    if (mnemonic.ends_with(suffix)) mnemonic.remove_suffix(suffix.size());
  return mnemonic;
}

}  // namespace lanewise::isa
