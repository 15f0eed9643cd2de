#include "debug/history.h"

#include <algorithm>
#include <utility>

namespace lanewise::debug {
namespace {

constexpr u64 kChunkBytes = 1 << 20;

/// The part of `all` that belongs to one entry, which says only where that begins.
template <class Entry>
auto share_of(auto& all, const std::vector<Entry>& entries, std::size_t index, u32 Entry::* first) {
  const std::size_t end = index + 1 < entries.size() ? entries[index + 1].*first : all.size();
  return std::span(all).first(end).subspan(entries[index].*first);
}

}  // namespace

u64 History::Chunk::size() const {
  return std::span(entries).size_bytes() + std::span(touches).size_bytes() + std::span(changes).size_bytes() +
         bytes.size();
}

std::size_t History::chunk_at(u64 time) const {
  if (recent_ >= chunks_.size() || time - chunks_[recent_].start >= chunks_[recent_].entries.size())
    recent_ = std::ranges::upper_bound(chunks_, time, {}, &Chunk::start) - chunks_.begin() - 1;
  return recent_;
}

Event History::event(u64 time) const {
  const Chunk& chunk = chunks_[chunk_at(time)];
  const std::size_t index = time - chunk.start;
  return {chunk.entries[index].wave, chunk.entries[index].translation,
          share_of(chunk.touches, chunk.entries, index, &Entry::first_touch)};
}

void History::swap(u64 time, bool backwards) {
  Chunk& chunk = chunks_[chunk_at(time)];
  const auto changes = share_of(chunk.changes, chunk.entries, time - chunk.start, &Entry::first_change);
  for (std::size_t i = 0; i < changes.size(); ++i) {
    const Change& change = changes[backwards ? changes.size() - 1 - i : i];
    std::swap_ranges(change.place, change.place + change.size, chunk.bytes.data() + change.offset);
  }
}

void History::undo() { swap(--now_, true); }
void History::redo() { swap(now_++, false); }

void History::add_chunk() {
  Chunk chunk;
  if (!chunks_.empty()) spent_ += chunks_.back().size();
  for (; spent_ > budget_ && chunks_.size() > 1; chunks_.pop_front()) {
    spent_ -= chunks_.front().size();
    chunk = std::move(chunks_.front());  // for its memory
  }
  chunk.start = newest_;
  chunk.entries.clear();
  chunk.touches.clear();
  chunk.changes.clear();
  chunk.bytes.clear();
  chunk.bytes.reserve(kChunkBytes);
  chunks_.push_back(std::move(chunk));
}

void History::begin(machine::Wave& wave) {
  if (chunks_.empty() || chunks_.back().size() >= std::min(kChunkBytes, budget_ / 4 + 1)) add_chunk();
  Chunk& chunk = chunks_.back();
  chunk.entries.push_back(
      {&wave, nullptr, static_cast<u32>(chunk.touches.size()), static_cast<u32>(chunk.changes.size())});
  recording_ = true;
}

void History::save(void* place, std::size_t size, const void* old) {
  if (!recording_) return;
  Chunk& chunk = chunks_.back();
  chunk.changes.push_back(
      {static_cast<std::byte*>(place), static_cast<u32>(size), static_cast<u32>(chunk.bytes.size())});
  const auto* bytes = static_cast<const std::byte*>(old);
  chunk.bytes.insert(chunk.bytes.end(), bytes, bytes + size);
}

void History::end() {
  if (std::exchange(recording_, false)) now_ = ++newest_;
}

}  // namespace lanewise::debug
