// The System DMA engine's packets, as the runtime's sdma_registers.h lays them out.
#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "driver/process.h"
#include "driver/queue.h"

namespace lanewise::driver {
namespace {

enum class Operation : u8 {
  nop = 0,
  copy = 1,
  fence = 5,
  trap = 6,
  poll = 8,
  atomic = 10,
  fill = 11,
  timestamp = 13,
  cache_control = 17,
};
constexpr u32 kLinearCopy = 0, kRectangleCopy = 4, kAtomicAdd64 = 47, kPollEqual = 3;

class SdmaProcessor {
 public:
  explicit SdmaProcessor(Queue& queue)
      : queue_(queue),
        major_(queue.process.gpu.target->major()),
        read_(queue.at<u64>(queue.layout.read_pointer_address)),
        write_(queue.at<u64>(queue.layout.write_pointer_address)) {}

  /// Both pointers count bytes. They wrap with the ring on gfx8, and only grow on later cards.
  void next() {
    queue_.wait_until([&] { return hsa::load(write_) != read_; });
    const u64 ring_bytes = queue_.layout.ring_size, offset = read_ % ring_bytes;
    const auto bytes =
        queue_.reach(queue_.layout.ring_base_address + offset, std::min(sizeof words_, ring_bytes - offset));
    std::memcpy(words_.data(), bytes.data(), bytes.size());
    const u64 after = read_ + sizeof(u32) * run();
    hsa::store(read_, major_ == 8 ? after % ring_bytes : after);
  }

 private:
  u64 pair(u32 first) const { return words_[first] | u64{words_[first + 1]} << 32; }
  /// Counts are stored less one from gfx9 on.
  u64 count(u32 field) const { return field + (major_ > 8); }

  /// Returns the packet's length in words.
  u32 run() {
    const u32 header = words_[0], variant = bit_field(header, 8, 8);
    switch (static_cast<Operation>(header)) {
      case Operation::nop: return 1 + bit_field(header, 16, 14);
      case Operation::copy:
        if (variant == kRectangleCopy) return copy_rectangle();
        if (variant != kLinearCopy) break;
        copy(pair(5), pair(3), count(bit_field(words_[1], 0, 30)));
        return 7;
      case Operation::fence:
        hsa::store(queue_.at<u32>(pair(1)), words_[3]);
        queue_.process.waiting.poke();
        return 4;
      case Operation::trap: queue_.process.events.set(bit_field(words_[1], 0, 28)); return 2;
      case Operation::poll: {
        if (bit_field(header, 31, 1) == 0) return 6;  // on a register: it flushes the host data path
        if (bit_field(header, 28, 3) != kPollEqual) break;
        const u32& word = queue_.at<u32>(pair(1));
        queue_.wait_until([&] { return (hsa::load(word) & words_[4]) == words_[3]; });
        return 6;
      }
      case Operation::atomic:
        if (bit_field(header, 25, 7) != kAtomicAdd64) break;
        __atomic_fetch_add(&queue_.at<u64>(pair(1)), pair(3), __ATOMIC_ACQ_REL);
        queue_.process.waiting.poke();
        return 8;
      case Operation::fill:
        if (bit_field(header, 30, 2) != 2) break;  // the runtime fills with words only
        fill(pair(1), words_[3], count(bit_field(words_[4], 2, 20)));
        return 5;
      case Operation::timestamp:
        hsa::store(queue_.at<u64>(pair(1)), queue_.process.clock.record(Clock::host_now()).end);
        return 3;
      case Operation::cache_control: return 5;
    }
    throw Unsupported("the runtime sent a copy engine packet that lanewise does not know (header {:#010x})", header);
  }

  void copy(u64 to, u64 from, u64 size) const {
    while (size > 0) {
      const auto source = queue_.reach(from, size), destination = queue_.reach(to, source.size());
      std::memmove(destination.data(), source.data(), destination.size());
      to += destination.size();
      from += destination.size();
      size -= destination.size();
    }
  }

  void fill(u64 address, u32 value, u64 words) const {
    while (words > 0) {
      u32& first = queue_.at<u32>(address);
      const u64 here = queue_.reach(address, words * sizeof value).size() / sizeof value;
      std::fill_n(&first, here, value);
      address += here * sizeof value;
      words -= here;
    }
  }

  u32 copy_rectangle() const {
    const u32 element_shift = bit_field(words_[0], 29, 3);
    const u32 depth_bits = major_ >= 12 ? 14 : 11, pitch_at = depth_bits + 2;
    // Each side is five words: the address, x and y, z and the pitch, and the pitch of a slice.
    const auto row = [&](u32 side, u64 y, u64 z) {
      y += words_[side + 2] >> 16;
      z += bit_field(words_[side + 3], 0, depth_bits);
      const u64 element = bit_field(words_[side + 2], 0, 16) + y * (u64{words_[side + 3] >> pitch_at} + 1) +
                          z * (u64{words_[side + 4]} + 1);
      return pair(side) + (element << element_shift);
    };
    const u64 row_bytes = u64{bit_field(words_[11], 0, 16) + 1} << element_shift;
    for (u32 z = 0; z <= bit_field(words_[12], 0, depth_bits); z++) {
      for (u32 y = 0; y <= words_[11] >> 16; y++) copy(row(6, y, z), row(1, y, z), row_bytes);
    }
    return 13;
  }

  Queue& queue_;
  u32 major_;
  u64& read_;
  const u64& write_;
  std::array<u32, 13> words_{};  // the packet in hand
};

}  // namespace

void process_sdma(Queue& queue) {
  SdmaProcessor processor(queue);
  while (true) processor.next();
}

}  // namespace lanewise::driver
