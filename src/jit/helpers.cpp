#include "jit/helpers.h"

#include <math.h>

#include <atomic>
#include <cstring>

#include "ir/lanes.h"
#include "ir/primitives.h"

extern "C" float __extendhfsf2(_Float16);  // NOLINT(bugprone-reserved-identifier): the compiler's own
extern "C" _Float16 __truncsfhf2(float);   // NOLINT(bugprone-reserved-identifier)

namespace lanewise::jit {
namespace {

using ir::Op;

u64 pair_at(const Frame& frame, u32 first) { return ir::join(*frame.rows[first], *frame.rows[first + 1]); }

void call(const Frame& frame, const Site& site) {
  const ir::Node& node = *site.node;
  const ir::LaneCall callee = site.program->calls[node.immediate];
  for (u32 lane = 0; lane < (node.varying ? site.program->lanes : 1); ++lane) {
    u64 args[3] = {};
    for (u32 i = 0; i < node.arity; ++i) {
      const bool wide = (*site.program)[node.args[i]].type == ir::Type::b64;
      args[i] = ir::join(frame.rows[2 + 2 * i][lane], wide ? frame.rows[3 + 2 * i][lane] : 0);
    }
    const u64 result = callee.function(args[0], args[1], args[2], callee.constant);
    frame.rows[0][lane] = result;
    if (node.type == ir::Type::b64) frame.rows[1][lane] = result >> 32;
  }
}

/// An atomic, or a scalar store.
void write_memory(const Frame& frame, const Site& site, u32 window) {
  const ir::Access& access = site.program->access(*site.node);
  const LaneMask mask = pair_at(frame, 4) & low_bits(access.scalar ? 1 : site.program->lanes);
  u32* const* rows = frame.rows;
  machine::Transfer transfer{&access, site.pc, window, 0, mask, rows[2], rows[3]};
  if (site.node->op == Op::atomic) {
    transfer.data = {rows[6], rows[7], rows[8], rows[9]};
    transfer.result = {rows[0], rows[1]};
    frame.core->port.atomic(*frame.wave, transfer);
  } else {
    transfer.data = {rows[6], rows[8], rows[10], rows[12]};
    frame.core->port.store(*frame.wave, transfer);
  }
}

template <class R, class... A>
const void* address_of(R (*function)(A...)) {
  return reinterpret_cast<const void*>(function);
}

}  // namespace

void slice_helper(Frame* frame, u32 site_number, const SliceAddresses* addresses) {
  const Site& site = frame->region->sites[site_number];
  const ir::Access& access = site.program->access(*site.node);
  machine::Transfer transfer{&access, site.pc, 0, addresses->first_lane, addresses->mask, addresses->low};
  u32 low[kMaxSliceLanes], high[kMaxSliceLanes];
  if (access.has_wide_address()) {
    for (u32 i = 0, count = std::bit_width(addresses->mask); i < count; ++i) {
      const u64 address = addresses->base + addresses->scale * ir::join(addresses->low[i], addresses->high[i]);
      low[i] = address;
      high[i] = address >> 32;
    }
    transfer.window = addresses->window;
    transfer.low = low;
    transfer.high = high;
  }
  for (u32 w = 0; w < 4; ++w) transfer.data[w] = transfer.result[w] = frame->words[w];
  if (site.node->op == Op::load) return frame->core->port.load(*frame->wave, transfer);
  if (site.node->op == Op::atomic) return frame->core->port.atomic(*frame->wave, transfer);
  frame->core->port.store(*frame->wave, transfer);
}

void scalar_load_helper(Frame* frame, u32 site_number, u64 window) {
  const Site& site = frame->region->sites[site_number];
  frame->core->port.load_scalar(*frame->wave, site.program->access(*site.node), site.pc, window, frame->address,
                                frame->words[0]);
}

void locate_helper(Frame* frame, u32 site_number, u64 window) {
  const Site& site = frame->region->sites[site_number];
  frame->located = frame->core->port.locate(*frame->wave, site.program->access(*site.node), window, frame->address,
                                            frame->bytes, site.node->op != Op::load);
}

void wave_helper(Frame* frame, u32 site_number, u64 window) {
  const Site& site = frame->region->sites[site_number];
  ir::Registers& registers = frame->wave->registers;
  u32* const* rows = frame->rows;
  switch (site.node->op) {
    case Op::call: return call(*frame, site);
    case Op::shuffle: return ir::shuffle_lanes(rows[0], rows[2], rows[4], registers.lanes);
    case Op::push: return ir::push_lanes(rows[0], rows[2], rows[4], pair_at(*frame, 6), registers.lanes);
    case Op::read_sgpr_at: *rows[0] = ir::read_sgpr_at(registers, *rows[2]); return;
    case Op::write_sgpr_at: return ir::write_sgpr_at(registers, *rows[4], *rows[2]);
    case Op::read_vgpr_at: return ir::read_vgpr_at(rows[0], registers, *rows[2]);
    case Op::write_vgpr_at: return ir::write_vgpr_at(registers, *rows[6], rows[2], pair_at(*frame, 4));
    case Op::wave_call: return site.program->functions[site.node->immediate]->run(registers);
    case Op::fence: return std::atomic_thread_fence(std::memory_order_seq_cst);
    case Op::clock: {
      const u64 ticks = frame->core->clock(site.node->immediate != 0);
      *rows[0] = ticks;
      *rows[1] = ticks >> 32;
      return;
    }
    default: return write_memory(*frame, site, window);
  }
}

const void* find_helper(std::string_view name) {
  using Unary = double(double);
  const std::pair<std::string_view, const void*> known[] = {
      {kSliceHelper, address_of(slice_helper)},
      {kScalarLoadHelper, address_of(scalar_load_helper)},
      {kLocateHelper, address_of(locate_helper)},
      {kWaveHelper, address_of(wave_helper)},
      {"memcpy", address_of(memcpy)},
      {"memset", address_of(memset)},
      {"fmaf", address_of(fmaf)},
      {"fma", address_of<double, double, double, double>(fma)},
      {"floorf", address_of(floorf)},
      {"floor", address_of(static_cast<Unary*>(floor))},
      {"ceilf", address_of(ceilf)},
      {"ceil", address_of(static_cast<Unary*>(ceil))},
      {"truncf", address_of(truncf)},
      {"trunc", address_of(static_cast<Unary*>(trunc))},
      {"roundevenf", address_of(roundevenf)},
      {"roundeven", address_of(roundeven)},
#ifdef __x86_64__
      {"__extendhfsf2", address_of(__extendhfsf2)},
      {"__truncsfhf2", address_of(__truncsfhf2)},
#endif
  };
  for (const auto& [known_name, address] : known) {
    if (known_name == name) return address;
  }
  return nullptr;
}

}  // namespace lanewise::jit
