#include "driver/blit_observer.h"

#include <algorithm>
#include <cstring>

#include "base/lane_mask.h"
#include "isa/memory_fields.h"

namespace lanewise::driver {
namespace {

/// The runtime's kernels that have no metadata have fewer than this.
constexpr u64 kMostArgumentBytes = 256;

bool stores_what_is_at(const std::byte* place, const machine::Step& step, const ir::Node& store, u32 lane) {
  std::array<u32, 4> words{};
  for (u32 w = 0; w + 2 < store.arity; ++w) words[w] = step.value(store.args[2 + w], lane);
  return std::memcmp(place, words.data(), step.program.access(store).bytes) == 0;
}

}  // namespace

bool BlitObserver::is_needed(const launch::Launch& launch) {
  const machine::Memory& memory = launch.device.memory();
  const u64 bytes = launch.kernel ? launch.kernel->kernarg_bytes : kMostArgumentBytes;
  for (u64 offset = 0, address = 0; offset + sizeof address <= bytes; offset += sizeof address) {
    if (!memory.read(launch.dispatch.packet.kernarg_address + offset, std::as_writable_bytes(std::span(&address, 1))))
      break;
    if (launch.unwritten->may_have_any(memory.host_pointer(address, 1))) return true;
  }
  return false;
}

const machine::Block* BlitObserver::enter_block(const machine::Wave& wave, machine::Code& code) {
  const auto [known, is_new] = blocks_.try_emplace({wave.pc, wave.mode()});
  if (is_new) {
    known->second = machine::find_block(code, wave.pc, wave.mode(), [](const machine::Translation& next) {
      return std::ranges::all_of(next.program.accesses, &ir::Access::scalar);
    });
  }
  return known->second.instructions.empty() ? nullptr : &known->second;
}

BlitObserver::Places BlitObserver::places_of(const machine::Step& step, const ir::Node& memory) {
  Places places{};
  const u32 bytes = step.program.access(memory).bytes;
  for_each_lane(step.mask(memory.args[1]), [&](u32 lane) {
    const u64 address = step.address(memory, lane);
    if (!last_buffer_ || address - last_buffer_->address >= last_buffer_->size)
      last_buffer_ = launch_.device.memory().find(address);
    if (last_buffer_ && address + bytes <= last_buffer_->end())
      places[lane] = last_buffer_->host + (address - last_buffer_->address);
  });
  return places;
}

void BlitObserver::on_access(const machine::Step& step, const ir::Node& memory) {
  const ir::Access& access = step.program.access(memory);
  if (!memory.varying || !access.has_wide_address()) return;
  const isa::MemoryFields fields = isa::memory_fields(step.instruction, *launch_.device.gpu().target);
  const Places places = places_of(step, memory);
  if (memory.op == ir::Op::load) {
    // A fill's pattern lies among the arguments, which the host has written.
    const bool is_pattern =
        last_buffer_ && launch_.dispatch.packet.kernarg_address - last_buffer_->address < last_buffer_->size;
    loaded_[fields.destination.value] = is_pattern ? Places{} : places;
    return;
  }
  Places sources = loaded_[fields.data.value];
  for (u32 lane = 0; lane < step.program.lanes; ++lane) {
    const bool copies = memory.op == ir::Op::store && places[lane] && sources[lane];
    if (!copies || !stores_what_is_at(sources[lane], step, memory, lane)) sources[lane] = nullptr;
  }
  // Neighbouring lanes mostly move neighbouring bytes, and are then noted as one.
  for (u32 first = 0, end = 1; first < step.program.lanes; first = end++) {
    if (!places[first]) continue;
    const auto continues = [&](const Places& all) {
      return all[end] == (all[first] ? all[first] + u64{end - first} * access.bytes : nullptr);
    };
    while (end < step.program.lanes && continues(places) && continues(sources)) ++end;
    const u64 size = u64{end - first} * access.bytes;
    if (launch_.unwritten) launch_.unwritten->note_copy(places[first], sources[first], size);
    if (transfer_) transfer_->note(places[first], sources[first], size);
  }
}

}  // namespace lanewise::driver
