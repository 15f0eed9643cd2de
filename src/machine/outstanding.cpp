#include "machine/outstanding.h"

#include <algorithm>
#include <bit>

namespace lanewise::machine {

using isa::Counter;
using isa::Queue;

void Outstanding::reset() {
  for (Count& count : counters_) {
    count.entries.clear();
    count.most = 0;
  }
  held_.reset();
  holds_any_ = false;
}

void Outstanding::hold(Counter counter, const Entry& entry) {
  for (const semantics::RegisterUse& use : held_by(counter, entry)) {
    held_[use.number] = true;
    holds_any_ = true;
  }
}

void Outstanding::issue(const Site& site, LaneMask exec, LaneMask lds_lanes, const target::Target& target, u64 tick) {
  const Queue queue = site.raised.queue;
  for (u32 rest = site.raised.counters; rest != 0; rest &= rest - 1) {
    const auto counter = static_cast<Counter>(std::countr_zero(rest));
    const u32 capacity = isa::capacity(counter, target);
    Count& count = count_of(counter);
    count.most = std::min(count.most + 1, capacity);

    LaneMask lanes = exec;
    bool in_order = queue == Queue::vector_memory || queue == Queue::lds || queue == Queue::async_store;
    if (queue == Queue::flat) {
      // It is two instructions with a share of the lanes each. Before RDNA, one without lanes may overtake others.
      lanes = counter == Counter::lgkm ? lds_lanes : exec & ~lds_lanes;
      in_order = lanes != 0 || target.has(Feature::flat_counts_in_order) || (counter != Counter::lgkm && exec == 0);
      if (!in_order) continue;
    } else if (!in_order) {
      lanes = ~LaneMask{0};
    }
    if (count.entries.size() >= capacity) {
      retire(counter, capacity - 1);  // the wave stalls until the counter has room
      // What returns out of order is never retired by that. The new entry holds the same registers as these.
      if (!in_order) std::erase_if(count.entries, [&](const Entry& entry) { return entry.site == &site; });
    }
    const u32 position = count.raised[sequence(site)] += in_order;
    hold(counter, count.entries.emplace_back(Entry{&site, lanes, tick, position, in_order}));
  }
}

void Outstanding::retire(Counter counter, u32 limit) {
  std::erase_if(count_of(counter).entries, [&](const Entry& entry) { return limit_for(counter, entry) >= limit; });
}

void Outstanding::hold_again() {
  held_.reset();
  holds_any_ = false;
  for (const Counter counter : isa::kAllCounters) {
    if (counter == Counter::vs) continue;
    for (const Entry& entry : on(counter)) hold(counter, entry);
  }
}

void Outstanding::wait(const isa::Wait& wait) {
  for (const Counter counter : isa::kAllCounters) {
    Count& count = count_of(counter);
    count.drains += wait[counter] == 0;
    count.most = std::min<u32>(count.most, wait[counter]);
    if (!count.entries.empty() && wait[counter] != isa::Wait::kAny) retire(counter, wait[counter]);
  }
  if (holds_any_) hold_again();
}

Outstanding::Effect::Effect(std::span<const Site* const> sites, const target::Target& target) {
  Outstanding own;
  std::array<u32, isa::kCounters> limits{}, issued{};
  limits.fill(isa::Wait::kAny);
  for (const Counter counter : isa::kAllCounters) own.count_of(counter).most = isa::capacity(counter, target);
  const auto wait_for = [&](Counter counter, u32 limit) {
    u32& least = limits[static_cast<u32>(counter)];
    least = std::min(least, limit - std::min(limit, own.count_of(counter).raised[0]));
  };
  for (const Site* site : sites) {
    for (const Counter counter : isa::kAllCounters) {
      if (site->wait && (*site->wait)[counter] != isa::Wait::kAny) wait_for(counter, (*site->wait)[counter]);
      if (!site->raised.has(counter)) continue;
      ++issued[static_cast<u32>(counter)];
      const bool has_entry =
          site->raised.queue != Queue::flat || counter != Counter::lgkm || target.has(Feature::flat_counts_in_order);
      if (has_entry) wait_for(counter, isa::capacity(counter, target) - 1);
    }
    if (site->raised.counters != 0) own.issue(*site, ~LaneMask{0}, 0, target);
    if (site->wait) own.wait(*site->wait);
  }
  for (const Counter counter : isa::kAllCounters) {
    const u32 i = static_cast<u32>(counter);
    if (limits[i] != isa::Wait::kAny || issued[i] != 0)
      changes_.push_back({counter, isa::capacity(counter, target), limits[i], issued[i], own.count_of(counter)});
  }
  holds_any_ = own.holds_any_;
}

void Outstanding::apply(const Effect& effect, LaneMask exec, u64 tick) {
  for (const Effect::Change& change : effect.changes_) {
    Count& count = count_of(change.counter);
    const Count& own = change.own;
    if (own.drains != 0) {
      count.entries.clear();
    } else if (count.entries.size() > change.limit) {
      std::erase_if(count.entries, [&](const Entry& entry) {
        return entry.in_order && limit_for(change.counter, entry) >= change.limit;
      });
    }
    for (const Entry& entry : own.entries) {
      if (!entry.in_order && count.entries.size() >= change.capacity)
        std::erase_if(count.entries, [&](const Entry& other) { return other.site == entry.site; });
      count.entries.push_back({entry.site, entry.in_order ? entry.lanes & exec : entry.lanes, tick,
                               count.raised[0] + entry.position, entry.in_order});
    }
    count.raised[0] += own.raised[0];
    count.drains += own.drains;
    count.most = std::min(count.most + change.issued, own.most);
  }
  if (holds_any_ || effect.holds_any_) hold_again();
}

}  // namespace lanewise::machine
