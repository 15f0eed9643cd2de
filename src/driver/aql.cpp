#include <algorithm>
#include <bit>

#include "base/host.h"
#include "driver/process.h"
#include "driver/queue.h"

namespace lanewise::driver {
namespace {

using hsa::PacketType;
using machine::FaultKind;

class AqlProcessor {
 public:
  explicit AqlProcessor(Queue& queue)
      : queue_(queue),
        address_(queue.layout.read_pointer_address - offsetof(hsa::Queue, read_index)),
        shared_(queue.at<hsa::Queue>(address_)) {}

  /// False if the packet has killed the queue.
  bool next() {
    const u64 index = hsa::load(shared_.read_index);
    const u64 address = queue_.layout.ring_base_address + index % std::max(shared_.packets, 1U) * sizeof(hsa::Packet);
    auto& slot = queue_.at<hsa::Packet>(address);
    // The header is written last, so the doorbell tells nothing more.
    queue_.wait_until(
        [&] { return index < hsa::load(shared_.write_index) && hsa::load(slot.type) != PacketType::invalid; });

    const hsa::Packet packet = slot;
    const u64 started = Clock::host_now();
    modelled_seconds_.reset();
    if (!run(packet, address, index)) return false;

    const Clock::Interval time = queue_.process.clock.record(started, modelled_seconds_);
    hsa::store(slot.type, PacketType::invalid);
    hsa::store(shared_.read_index, index + 1);
    if (packet.completion_signal && !is_raw_pm4(packet)) {
      auto& signal = queue_.at<hsa::Signal>(packet.completion_signal);
      signal.start_time = time.start;
      signal.end_time = time.end;
      queue_.add_to_signal(packet.completion_signal, -1);
    }
    return true;
  }

 private:
  /// On gfx8, the runtime flushes caches with commands for the graphics processor, straight in the slot.
  bool is_raw_pm4(const hsa::Packet& packet) const {
    return queue_.process.gpu.target->major() == 8 && packet.type == PacketType::vendor && packet.reserved[0] >> 6 == 3;
  }

  bool run(const hsa::Packet& packet, u64 address, u64 index) {
    switch (packet.type) {
      case PacketType::dispatch: return dispatch(std::bit_cast<runtime::DispatchPacket>(packet), address, index);
      case PacketType::barrier_and:
      case PacketType::barrier_or: barrier(packet); return true;
      case PacketType::vendor:
        if (is_raw_pm4(packet) || packet.format == hsa::VendorFormat::pm4) return true;  // there are no caches to flush
        if (packet.format != hsa::VendorFormat::barrier_value) {
          return reject(fmt::format("a queue holds a vendor packet of unknown format {}", u32(packet.format)));
        }
        barrier(std::bit_cast<hsa::BarrierValuePacket>(packet));
        return true;
      default: return reject(fmt::format("a queue holds a packet of type {}, which no GPU runs", u32(packet.type)));
    }
  }

  void barrier(const hsa::Packet& packet) {
    std::vector<const i64*> values;
    for (const u64 handle : packet.dependencies) {
      if (handle) values.push_back(&queue_.at<hsa::Signal>(handle).value);
    }
    const auto is_zero = [](const i64* value) { return hsa::load(*value) == 0; };
    if (packet.type == PacketType::barrier_and) {
      for (const i64* value : values) queue_.wait_until([&] { return is_zero(value); });
    } else if (!values.empty()) {
      queue_.wait_until([&] { return std::ranges::any_of(values, is_zero); });
    }
  }

  void barrier(const hsa::BarrierValuePacket& packet) {
    if (!packet.signal) return;
    const auto& signal = queue_.at<hsa::Signal>(packet.signal);
    queue_.wait_until([&] { return holds(hsa::load(signal.value) & packet.mask, packet.condition, packet.value); });
  }

  bool dispatch(const runtime::DispatchPacket& packet, u64 address, u64 index) {
    Process& process = queue_.process;
    runtime::Dispatch dispatch{.packet = packet, .packet_address = address, .queue_address = address_, .id = index};
    dispatch.interrupt = &queue_.stopping();
    dispatch.on_interrupt = [&process](u32 id) {
      process.events.set_by_low_byte(id);
      process.waiting.poke();
    };

    if (process.xnack) process.addresses.manage_all_host_memory();
    Launcher::Outcome outcome;
    try {
      outcome = process.launcher.run(queue_.gpu, std::move(dispatch), process.xnack);
    } catch (const HostError&) {
      throw;  // no fault of the packet's
    } catch (const InputError& error) {
      return reject(error.what());
    }
    modelled_seconds_ = outcome.modelled_seconds;
    process.waiting.poke();  // it may have written what another queue waits for
    if (!outcome.fault) return true;

    switch (outcome.fault->kind) {
      case FaultKind::interrupted: return queue_.stopping() ? false : raise(hsa::QueueError::exception);
      case FaultKind::out_of_bounds:
      case FaultKind::use_after_free:
      case FaultKind::misaligned: queue_.raise_memory_fault(outcome.fault->address); return false;
      case FaultKind::illegal_instruction:
      case FaultKind::unsupported_instruction: return raise(hsa::QueueError::illegal_instruction);
      default: return raise(hsa::QueueError::exception);
    }
  }

  bool reject(const std::string& reason) {
    queue_.process.session.add_finding("invalid-packet", reason);
    return raise(hsa::QueueError::invalid_packet);
  }

  bool raise(hsa::QueueError error) {
    queue_.add_to_signal(shared_.inactive_signal, static_cast<u32>(error));
    return false;
  }

  Queue& queue_;
  u64 address_;
  hsa::Queue& shared_;
  std::optional<double> modelled_seconds_;  // of the packet in hand
};

}  // namespace

void process_aql(Queue& queue) {
  AqlProcessor processor(queue);
  while (processor.next()) {
  }
}

}  // namespace lanewise::driver
