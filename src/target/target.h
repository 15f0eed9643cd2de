#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/types.h"

namespace lanewise::target {

/// The twelve instruction sets, oldest first within each of the two lines.
enum class Isa : u8 { gcn3, gcn5, gcn5_1, cdna1, cdna2, cdna3, cdna4, rdna1, rdna2, rdna3, rdna3_5, rdna4 };

/// A processor as LLVM names it. Siblings (gfx802, gfx1031) and generic targets share an `isa` with one of the twelve.
struct Target {
  std::string_view name;  // "gfx1031", "gfx11-generic"
  Isa isa;
  u32 elf_machine;     // EF_AMDGPU_MACH
  u32 vgprs_per_simd;  // for waves of the default size; on CDNA 1, as many accumulation registers again

  /// The number after "gfx" that the encodings go by: 8 to 12.
  constexpr u32 major() const {
    return isa == Isa::gcn3 ? 8 : isa < Isa::rdna1 ? 9 : isa < Isa::rdna3 ? 10 : isa < Isa::rdna4 ? 11 : 12;
  }
  constexpr bool is_rdna() const { return isa >= Isa::rdna1; }
  constexpr bool is_cdna() const { return isa >= Isa::cdna1 && isa <= Isa::cdna4; }
  constexpr bool is_generic() const { return name.ends_with("-generic"); }
  constexpr u32 default_wave_size() const { return is_rdna() ? 32 : 64; }

  /// Accumulation registers come from the same file as VGPRs, after the descriptor's ACCUM_OFFSET.
  constexpr bool has_unified_vgprs() const { return is_cdna() && isa >= Isa::cdna2; }
  /// The three work-item ids arrive in v0, ten bits each.
  constexpr bool has_packed_work_item_ids() const { return has_unified_vgprs() || isa >= Isa::rdna3; }
  /// The hardware sets FLAT_SCRATCH itself.
  constexpr bool has_architected_scratch() const { return (is_cdna() && isa >= Isa::cdna3) || isa >= Isa::rdna3; }
  /// Workgroup ids and the wave's index arrive in trap registers.
  constexpr bool has_architected_sgprs() const { return isa >= Isa::rdna4; }
};

/// Every target that lanewise runs.
std::span<const Target> targets();

/// By LLVM's name, without features such as ":xnack-". Null if lanewise has no such target.
const Target* find_target(std::string_view name);
const Target* find_target_by_elf_machine(u32 elf_machine);
/// For messages: it also knows some of the processors that lanewise does not run.
std::string elf_machine_name(u32 elf_machine);

/// Whether lanewise runs code for `code` on a card whose target is `card`: siblings and generic targets do.
bool runs_on(const Target& code, const Target& card);

/// "rdna3.5".
std::string_view name(Isa isa);

}  // namespace lanewise::target
