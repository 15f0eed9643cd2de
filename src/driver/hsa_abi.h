#pragma once

#include "base/types.h"

// The structures that the ROCm runtime shares with a card, from amd_hsa_queue.h, amd_hsa_signal.h and hsa_ext_amd.h.
namespace lanewise::driver::hsa {

/// What a signal's handle points to.
struct Signal {
  i64 kind;
  i64 value;
  u64 event_mailbox;  // zero if nobody sleeps on it
  u32 event_id;
  u32 reserved;
  u64 start_time, end_time;
};

enum class Condition : u32 { equal, not_equal, less, greater_or_equal };

constexpr bool holds(i64 value, Condition condition, i64 other) {
  switch (condition) {
    case Condition::equal: return value == other;
    case Condition::not_equal: return value != other;
    case Condition::less: return value < other;
    default: return value >= other;
  }
}

/// The start of amd_queue_t.
struct Queue {
  u64 unused0[3];
  u32 packets;
  u32 unused1[7];
  u64 write_index;
  u64 unused2[8];
  u64 read_index;
  u64 unused3[7];
  u64 inactive_signal;
};
static_assert(offsetof(Queue, write_index) == 56 && offsetof(Queue, read_index) == 128 &&
              offsetof(Queue, inactive_signal) == 192);

/// What the command processor puts in Queue::inactive_signal when it gives up.
enum class QueueError : u32 { invalid_packet = 32, illegal_instruction = 0x40000000, exception = 0x80000000 };

enum class PacketType : u8 { vendor = 0, invalid = 1, dispatch = 2, barrier_and = 3, barrier_or = 5 };
enum class VendorFormat : u8 { pm4 = 1, barrier_value = 2 };

/// Any packet, with the fields of a barrier.
struct Packet {
  PacketType type;
  u8 fences;
  VendorFormat format;
  u8 reserved[5];
  u64 dependencies[5];
  u64 unused;
  u64 completion_signal;
};
static_assert(sizeof(Packet) == 64);

struct BarrierValuePacket {
  u64 header;
  u64 signal;
  i64 value, mask;
  Condition condition;
  u32 unused[7];
};
static_assert(sizeof(BarrierValuePacket) == sizeof(Packet));

template <class T>
T load(const T& shared) {
  T value;
  __atomic_load(&shared, &value, __ATOMIC_ACQUIRE);
  return value;
}

template <class T>
void store(T& shared, T value) {
  __atomic_store(&shared, &value, __ATOMIC_RELEASE);
}

}  // namespace lanewise::driver::hsa
