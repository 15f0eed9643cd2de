#include "trace/outstanding.h"

#include <algorithm>

namespace lanewise::trace {

bool Outstanding::is_changed_by(const isa::Instruction& instruction) {
  const isa::Encoding encoding = instruction.encoding;
  return isa::is_memory(encoding) || encoding == isa::Encoding::sopp || encoding == isa::Encoding::sopk ||
         (encoding == isa::Encoding::sop1 && instruction.mnemonic.starts_with("s_sendmsg"));
}

void Outstanding::update(const machine::Translation& done, const target::Target& target) {
  if (!is_changed_by(done.instruction)) return;
  if (const auto limits = isa::waited_for(done.instruction, target)) {
    for (const isa::Counter counter : isa::kAllCounters) wait(counter, (*limits)[counter]);
    const auto end =
        std::remove_if(items_.begin(), items_.begin() + size_, [](Item i) { return i.raised.counters == 0; });
    size_ = end - items_.begin();
  }
  const isa::Raised raised = isa::raised_counters(done.instruction, target);
  if (raised.counters == 0) return;
  if (size_ == items_.size()) size_ = std::shift_left(items_.begin(), items_.end(), 1) - items_.begin();
  items_[size_++] = {&done, raised};
  for (const isa::Counter counter : isa::kAllCounters) {
    u8& count = counts_[static_cast<u32>(counter)];
    if (raised.has(counter) && count < isa::capacity(counter, target)) ++count;
  }
}

/// An instruction has surely completed if `limit` others, which cannot overtake it, came after it.
void Outstanding::wait(isa::Counter counter, u32 limit) {
  const u32 index = static_cast<u32>(counter);
  counts_[index] = std::min<u32>(counts_[index], limit);
  std::array<u32, static_cast<u32>(isa::Queue::message) + 1> later{};
  for (std::size_t i = size_; i-- > 0;) {
    isa::Raised& raised = items_[i].raised;
    if (!raised.has(counter)) continue;
    u32& behind = later[static_cast<u32>(raised.queue)];
    if (behind >= limit) raised.counters &= ~(1u << index);
    behind += raised.queue != isa::Queue::scalar && raised.queue != isa::Queue::flat;
  }
}

std::size_t Outstanding::bytes_in_use() const {
  return offsetof(Outstanding, items_) + std::min<std::size_t>(size_ + 1, items_.size()) * sizeof(Item);
}

}  // namespace lanewise::trace
