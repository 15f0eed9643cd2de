// What the hardware lets pass without a fault: LDS beyond what was asked for, the kernel arguments' neighbours, and
// address bits that it ignores. Everything else out of bounds is a fault, which machine::Mmu finds.
#include <fmt/core.h>

#include "base/text.h"
#include "check/checks.h"

namespace lanewise::check {
namespace {

using isa::Encoding;

constexpr u64 kLeastPoolBytes = 512 << 10;

/// Where M0 makes the LDS end on GCN 3, if that is short of what the workgroup has.
std::optional<u32> limit_by_m0(const Context& context, const Event& event) {
  if (!context.target.has(Feature::lds_limited_by_m0) || event.site.instruction.encoding != Encoding::ds)
    return std::nullopt;
  const u32 limit = bit_field(event.wave().registers.scalar[ir::sreg::m0], 0, 17);
  return limit < context.launch.dispatch.packet.group_segment_size ? std::optional(limit) : std::nullopt;
}

class Bounds final : public Check {
 public:
  explicit Bounds(Context& context) : context_(context), packet_(context.launch.dispatch.packet) {
    // A program's runtime cuts every launch's arguments from one allocation, so going past them is no fault.
    const auto pool = context.memory().find(packet_.kernarg_address);
    if (!pool || !context.launch.kernel || !context.launch.has_program_memory) return;
    // GCC's runtime gives each launch an allocation of its own, and its kernels declare only the first argument.
    if (pool->address == packet_.kernarg_address && pool->size < kLeastPoolBytes) return;
    argument_bytes_ = context.launch.kernel->kernarg_bytes;
    const u64 end = packet_.kernarg_address + round_up(argument_bytes_, 16);
    if (argument_bytes_ != 0 && end < pool->end())
      after_arguments_ = {end, std::min(machine::kPageBytes, pool->end() - end)};
  }

  Interest prepare(const Site& site) override {
    const bool accesses = site.accesses_memory();
    kept_.push_back(0);
    const bool may_be_misaligned = std::ranges::any_of(site.program.accesses, [&](const ir::Access& access) {
      return access.space == ir::Space::lds && !site.is_atomic && needs_aligned_lds(access.bytes);
    });
    return {.accesses = accesses,
            .steps = may_drop_lanes(site),
            .can_skip = !may_be_misaligned,
            .skipped_accesses = accesses};
  }

  std::unique_ptr<BlockSummary> summarise(Sites block) override {
    auto summary = std::make_unique<Summary>(*this);
    for (const Site* site : block) {
      if (may_drop_lanes(*site)) summary->buffer_sites.push_back(site->index);
      if (site->unit == semantics::Unit::scalar_memory && site->accesses_memory())
        summary->scalar_sites.push_back(site);
    }
    return summary->buffer_sites.empty() && summary->scalar_sites.empty() ? nullptr : std::move(summary);
  }

  void on_skipped_access(const SiteEvent& event, const Touch& touch, ByteRange& ignored) override {
    if (touch.area == Area::lds) {
      if (touch.extent.end > packet_.group_segment_size) throw NeedsSteps{};
      return;
    }
    if (may_drop_lanes(event.site)) {
      LaneMask& kept = kept_[event.site.index];
      context_.dropped_lanes -= std::popcount(touch.lanes & event.exec & ~kept);
      kept |= touch.lanes;
      ignored = {};
    }
    if (touch.area != Area::global) return;
    if (meets_end_of_arguments(touch.extent) || (touch.detail.scalar && runs_past_buffer(touch))) throw NeedsSteps{};
    if (touch.detail.scalar || meets_end_of_arguments(ignored)) narrow(ignored, touch.extent);
  }

  void on_access(const Event& event, const Access& access) override {
    if (access.area == Area::lds) {
      check_lds_range(event, access);
      check_lds_alignment(event, access);
    } else if (access.area == Area::global) {
      if (meets_end_of_arguments(access.extent)) check_arguments(event, access);
      if (access.node.varying) return;
      check_scalar_alignment(event, access);
      check_scalar_range(event, access);
    }
  }

  void on_step(const Event& event) override {
    LaneMask kept = 0;
    for (const ir::Node& node : event.site.program.nodes) {
      if (ir::is_memory(node.op) && event.site.program.access(node).space != ir::Space::lds)
        kept |= event.step.mask(node.args[1]);
    }
    context_.dropped_lanes += std::popcount(event.exec & ~kept);
  }

 private:
  /// Every lane of a buffer instruction counts as dropped, until it is seen in an access.
  struct Summary final : BlockSummary {
    explicit Summary(Bounds& its_check) : check(its_check) {}

    bool is_clean(const SiteEvent& entry) override {
      return std::ranges::none_of(scalar_sites, [&](const Site* site) { return dropped_bits(entry.wave(), *site); });
    }
    void apply(const SiteEvent& entry) override {
      for (const u32 site : buffer_sites) check.kept_[site] = 0;
      check.context_.dropped_lanes += buffer_sites.size() * std::popcount(entry.exec);
    }

    Bounds& check;
    std::vector<u32> buffer_sites;
    std::vector<const Site*> scalar_sites;
  };

  static bool may_drop_lanes(const Site& site) {
    const Encoding encoding = site.instruction.encoding;
    return site.accesses_memory() && (encoding == Encoding::mubuf || encoding == Encoding::mtbuf);
  }

  template <class Test>
  static LaneMask lanes_where(const Access& access, Test test) {
    LaneMask lanes = 0;
    for_each_lane(access.lanes, [&](u32 lane) { lanes |= LaneMask{test(access.addresses[lane])} << lane; });
    return lanes;
  }

  void report(Kind kind, const Event& event, const Access& access, LaneMask lanes, const std::string& what,
              const char* fix, report::Severity severity = report::Severity::error) {
    context_.findings.add(kind, event.site, event.site, [&] {
      const u64 address = access.addresses[std::countr_zero(lanes)];
      return Diagnostic{event.place(access.shown(event, lanes)),
                        fmt::format("{} of {} at {}", access.verb(), counted(access.bytes, "byte"), what),
                        fix,
                        {},
                        context_.details(access.area, address),
                        severity};
    });
  }

  void check_lds_range(const Event& event, const Access& access) {
    const u32 size = packet_.group_segment_size;
    if (access.extent.end <= size) return;
    context_.stepped_sites.insert(event.site.index);
    const LaneMask outside = lanes_beyond_lds(context_, event, access);
    if (outside == 0) return;

    if (const std::optional<u32> limit = limit_by_m0(context_, event)) {
      return report(Kind::out_of_bounds, event, access, outside,
                    fmt::format("an offset in LDS beyond {}, where M0 makes it end on GCN 3", *limit),
                    "set M0 to -1 first");
    }
    // A read does no harm until its value is used, which the check of uninitialised values sees.
    const bool lacks_dynamic = size == context_.descriptor.group_segment_size;
    report(
        Kind::out_of_bounds, event, access, outside,
        fmt::format("{}, of which the workgroup has {}",
                    context_.describe(Area::lds, access.addresses[std::countr_zero(outside)]), context_.describe_lds()),
        lacks_dynamic ? "check the index or, if the array is extern, give the launch dynamic LDS"
                      : "check the index, or give the launch more dynamic LDS",
        access.writes() ? report::Severity::error : report::Severity::warning);
  }

  /// GCN 3 rounds an LDS address down to the size of the access. RDNA 1 mishandles several words that are not so
  /// aligned, if a workgroup may span two compute units.
  bool needs_aligned_lds(u32 bytes) const {
    const target::Target& target = context_.target;
    return target.has(Feature::aligned_lds_only) ||
           (target.has(Feature::lds_misaligned_bug) && context_.descriptor.wgp_mode(target) && bytes > 4);
  }

  void check_lds_alignment(const Event& event, const Access& access) {
    const target::Target& target = context_.target;
    if (!needs_aligned_lds(access.bytes) || access.node.op == ir::Op::atomic || event.site.memory.to_lds) return;
    const bool by_words = target.has(Feature::aligned_lds_only) && event.site.instruction.encoding == Encoding::flat;
    const u32 alignment = std::min(std::bit_ceil(access.bytes), by_words ? 4u : 16u);
    if (const LaneMask odd = lanes_where(access, [&](u64 address) { return (address & (alignment - 1)) != 0; })) {
      report(Kind::misaligned, event, access, odd,
             fmt::format("{}, which {} needs to be a multiple of {}",
                         context_.describe(Area::lds, access.addresses[std::countr_zero(odd)]), target.name, alignment),
             "align the data, or move it in smaller pieces");
    }
  }

  bool meets_end_of_arguments(const ByteRange& range) const {
    return range.end > after_arguments_.address && range.first < after_arguments_.address + after_arguments_.size;
  }

  void check_arguments(const Event& event, const Access& access) {
    context_.stepped_sites.insert(event.site.index);
    const LaneMask outside = lanes_where(access, [&](u64 address) {
      return address + access.bytes - 1 - after_arguments_.address < after_arguments_.size;
    });
    if (outside == 0) return;
    report(Kind::out_of_bounds, event, access, outside,
           fmt::format("offset {} in the kernel arguments, which have {}",
                       access.addresses[std::countr_zero(outside)] - packet_.kernarg_address,
                       counted(argument_bytes_, "byte")),
           "check the offset, or the index into a structure that is passed by value");
  }

  /// Compilers widen a scalar load of three words to four, so one that starts in a buffer may end past it without a
  /// fault. If half of it lies there, that is not why.
  bool runs_past_buffer(const Touch& touch) {
    const u64 address = touch.extent.first;
    if (touch.bytes < 8 || context_.launch.device.options().page_bounds) return false;
    if (!buffer_ || address - buffer_->address >= buffer_->size) buffer_ = context_.memory().find(address);
    if (!buffer_ || buffer_->kind != machine::Allocation::Kind::buffer) return false;
    const bool faults = address + touch.bytes > round_up(buffer_->end(), 16);
    return !faults && address + touch.bytes / 2 >= buffer_->end();
  }

  void check_scalar_range(const Event& event, const Access& access) {
    if (!runs_past_buffer(access)) return;
    report(Kind::out_of_bounds, event, access, 1,
           context_.describe(Area::global, access.extent.first) + ", runs past its end",
           "check the index against the size");
  }

  /// The scalar unit drops the low bits, so the access that it makes shows nothing wrong.
  static u32 dropped_bits(const machine::Wave& wave, const Site& site) {
    const auto& scalars = wave.registers.scalar;
    const isa::MemoryFields& fields = site.memory;
    if (fields.base.kind != isa::Operand::Kind::sgpr || site.is(Trait::scalar_scratch)) return 0;
    const u32 bytes = site.program.accesses[0].bytes;
    const bool has_offset = fields.scalar_offset.kind == isa::Operand::Kind::sgpr;
    const u32 offset = has_offset ? scalars[fields.scalar_offset.value] * (fields.scales_offset ? bytes : 1) : 0;
    return (scalars[fields.base.value] + fields.offset + offset) & (std::min(bytes, 4u) - 1);
  }

  void check_scalar_alignment(const Event& event, const Access& access) {
    const u32 alignment = std::min(access.bytes, 4u), dropped = dropped_bits(event.wave(), event.site);
    if (dropped == 0) return;
    report(Kind::misaligned, event, access, 1,
           fmt::format("{}, which the scalar unit rounds down to a multiple of {}",
                       context_.describe(Area::global, access.addresses[0] + dropped), alignment),
           "align the data, or use a vector instruction");
  }

  Context& context_;
  const runtime::DispatchPacket& packet_;
  std::vector<LaneMask> kept_;  // by site: the lanes of a skipped buffer instruction that have been seen
  u32 argument_bytes_ = 0;
  launch::AddressRange after_arguments_;
  std::shared_ptr<const machine::Allocation> buffer_;  // that a scalar load last read
};

}  // namespace

LaneMask lanes_beyond_lds(const Context& context, const Event& event, const Access& access) {
  constexpr i32 kRound = 1 << 20;
  const u32 size = context.launch.dispatch.packet.group_segment_size;
  LaneMask outside = 0;
  for_each_lane(access.lanes,
                [&](u32 lane) { outside |= LaneMask{access.addresses[lane] + access.bytes > size} << lane; });
  // Beyond M0, the address that the code gave has been replaced by a round one.
  if (outside == 0 || limit_by_m0(context, event)) return outside;
  const u64 first = access.addresses[std::countr_zero(outside)];
  const auto given = static_cast<i32>(first - event.site.program.access(access.node).offset);
  bool is_deliberate = given > 0 && given % kRound == 0;
  for_each_lane(outside, [&](u32 lane) { is_deliberate &= access.addresses[lane] == first; });
  return is_deliberate ? 0 : outside;
}

std::unique_ptr<Check> check_bounds(Context& context) { return std::make_unique<Bounds>(context); }

}  // namespace lanewise::check
