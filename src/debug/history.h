#pragma once

#include <deque>
#include <span>
#include <vector>

#include "trace/touch.h"

namespace lanewise::debug {

/// One instruction of one wave, or one change by the user, which has no translation.
struct Event {
  machine::Wave* wave;
  const machine::Translation* translation;
  std::span<const trace::Touch> touches;
};

/// The bytes that each event overwrote. Undoing swaps them with what is there now, so redoing is the same swap, and
/// the machine's own state is always that of `now`. Time counts events; the oldest go when the budget is spent.
class History {
 public:
  explicit History(u64 budget_bytes) : budget_(budget_bytes) {}

  u64 oldest() const { return chunks_.empty() ? 0 : chunks_.front().start; }
  u64 now() const { return now_; }
  u64 newest() const { return newest_; }
  /// The one that leads from `time` to the next.
  Event event(u64 time) const;

  void undo();
  void redo();

  // Recording, at the newest time.
  void begin(machine::Wave& wave);
  void set_translation(const machine::Translation& translation) {
    chunks_.back().entries.back().translation = &translation;
  }
  /// To append to.
  std::vector<trace::Touch>& touches() { return chunks_.back().touches; }
  /// `place` is about to change, or has changed from `old`. Between events, nothing is kept.
  void save(void* place, std::size_t size, const void* old);
  void save(void* place, std::size_t size) { save(place, size, place); }
  void save(auto& object) { save(&object, sizeof object); }
  void end();

 private:
  struct Entry {
    machine::Wave* wave;
    const machine::Translation* translation;
    u32 first_touch, first_change;
  };
  struct Change {
    std::byte* place;
    u32 size, offset;
  };
  struct Chunk {
    u64 start = 0;
    std::vector<Entry> entries;
    std::vector<trace::Touch> touches;
    std::vector<Change> changes;
    std::vector<std::byte> bytes;

    u64 size() const;
  };

  std::size_t chunk_at(u64 time) const;
  void add_chunk();
  void swap(u64 time, bool backwards);

  u64 budget_, spent_ = 0;  // on all chunks but the last
  u64 now_ = 0, newest_ = 0;
  bool recording_ = false;
  std::deque<Chunk> chunks_;
  mutable std::size_t recent_ = 0;
};

}  // namespace lanewise::debug
