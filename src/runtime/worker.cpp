#include "runtime/worker.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "machine/pages.h"

namespace lanewise::runtime {
namespace {

using machine::Stop;
using machine::Wave;

// In wave instructions.
constexpr i64 kBudget = 1 << 16;
constexpr i64 kPollEventsEvery = 1 << 14;
constexpr u64 kClaimWorth = 1 << 17;
constexpr i64 kLongestShuffledRun = 64;

constexpr u64 kShuffledWorkgroups = 8;
/// Rounds in which no workgroup ends, before more are let in: if waves are seen to poll, and if not.
constexpr u64 kPollingPatience = 2, kPatience = 2048;

}  // namespace

Worker::Worker(Grid& grid, bool on_launching_thread)
    : grid_(grid),
      kernel_(grid.kernel),
      own_observer_(grid.dispatch.observer ? &grid.dispatch.observer->for_this_thread() : nullptr),
      meter_(grid.dispatch.observer ? grid.dispatch.observer->as_meter() : nullptr),
      on_launching_thread_(on_launching_thread),
      memory_user_(grid.dispatch.safepoint),
      thread_(grid.device.memory(), grid.device.options().page_bounds,
              grid.dispatch.repeatable || grid.dispatch.observer || grid.device.options().shuffle_seed),
      engines_(grid, thread_, own_observer_) {
  if (const auto seed = grid.device.options().shuffle_seed) shuffle_.emplace(*seed);
  thread_.mmu.on_touch = grid.dispatch.on_touch;
  if (grid.dispatch.count_executions) executions_ = machine::map_pages(sizeof(u64) * machine::Code::kMaxCounters);
  thread_.executions = reinterpret_cast<u64*>(executions_.get());
  thread_.waits_by_host_time = grid.dispatch.waits_by_host_time;
  thread_.clock_mhz = grid.device.gpu().clock_mhz;
  refill_budget();
}

void Worker::run() {
  const u64 at_once = shuffle_ ? std::min(kShuffledWorkgroups, grid_.abi.resident_workgroups()) : 1;
  if (grid_.dispatch.interrupt && *grid_.dispatch.interrupt) poll_events();  // a short launch would never look
  while (!grid_.stopping()) {
    while (resident_.size() < at_once && admit()) {
    }
    if (resident_.empty()) break;
    if (shuffle_) std::ranges::shuffle(resident_, *shuffle_);
    ++stalled_rounds_;
    for (std::size_t i = 0; i < resident_.size() && !grid_.stopping();) {
      if (take_turn(*resident_[i])) {
        if (observer_) observer_->on_workgroup_end(*resident_[i]);
        if (resident_[i]->cluster) leave_cluster(*resident_[i]);
        spare_.push_back(std::move(resident_[i]));
        resident_.erase(resident_.begin() + i);
        ++newly_finished_;
        stalled_rounds_ = 0;
        polled_ = false;
      } else {
        ++i;
      }
      if (thread_.executed - events_polled_at_ >= kPollEventsEvery) poll_events();
    }
    if (stalled_rounds_ != 0) admit_if_stalled();
  }
  if (own_observer_) own_observer_->on_launch_end(grid_.threads() == 1 ? grid_.fault() : nullptr);
  grid_.retire(thread_, newly_finished_);
}

bool Worker::admit(u64 end) {
  for (;; ++claimed_.next) {
    if (claimed_.next == claimed_.end) {
      // Neighbouring workgroups tend to touch neighbouring memory, so short ones are taken in runs.
      claimed_ = grid_.claim(1 + (admitted_ == 0 ? 0 : kClaimWorth / (1 + thread_.executed / admitted_)));
      if (claimed_.next == claimed_.end) return false;
    }
    if (claimed_.next >= end) return false;
    if (!meter_ || meter_->admits(claimed_.next)) break;
    if (++newly_finished_ % kPollEventsEvery == 0 && grid_.poll_events(on_launching_thread_, 0)) {
      events_polled_at_ = thread_.executed - kPollEventsEvery;  // this one is let in, for the fault to have a place
      break;
    }
  }
  if (spare_.empty()) spare_.push_back(grid_.abi.make_slot(grid_.new_slot_number()));
  Slot& group = *resident_.emplace_back(std::move(spare_.back()));
  spare_.pop_back();
  ++admitted_;
  const Dispatch& dispatch = grid_.dispatch;
  if (const u32 size = grid_.abi.cluster_size().product(); size > 1)
    group.cluster = grid_.clusters.join(claimed_.next, size);
  const u64 number = grid_.abi.workgroup_at(claimed_.next++);
  group.observer = !dispatch.observes || dispatch.observes(number) ? own_observer_ : nullptr;
  // So that the order of its waves does not depend on what the thread ran before.
  if (group.observer && !meter_ && !shuffle_ && resident_.size() == 1) refill_budget();
  grid_.abi.start(group, number, dispatch.on_wave_start != nullptr);
  group.is_fresh = !group.observer && !dispatch.on_wave_start;
  if (grid_.dispatch.on_wave_start) {
    for (Wave& wave : group.waves) grid_.dispatch.on_wave_start(wave.registers);
  }
  if (group.observer) group.observer->on_workgroup_start(group);
  return true;
}

void Worker::admit_if_stalled() {
  const bool polled = std::exchange(polled_, false);
  if (polled) poll_events();
  if (stalled_rounds_ < (polled ? kPollingPatience : kPatience)) return;
  stalled_rounds_ = 0;
  const std::size_t before = resident_.size(), wanted = std::min(2 * before, grid_.abi.resident_workgroups());
  // The card starts workgroups in order, as others end. Its room is shared by all threads.
  while (resident_.size() < wanted && admit(grid_.finished() + newly_finished_ + grid_.abi.resident_workgroups())) {
  }
  if (!polled || resident_.size() != before) return;
  if (grid_.dispatch.on_stall) grid_.dispatch.on_stall();
  std::this_thread::yield();  // they wait for another thread, or the host
}

bool Worker::is_ready(Wave& wave) {
  switch (wave.state) {
    case Wave::State::ready: return true;
    case Wave::State::at_barrier: return wave.workgroup->barrier_phase >= wave.waits;
    case Wave::State::at_grid_barrier:
      if (grid_.barriers.phase(wave.grid_barrier) >= wave.grid_barrier_phase) return true;
      polled_ = yielded_ = true;
      return false;
    case Wave::State::at_named_barrier:
    case Wave::State::at_cluster_barrier: return passes_barrier(wave);
    case Wave::State::ended: break;
  }
  return false;
}

/// Runs a workgroup until it ends, which gives true, or until a wave has yielded.
bool Worker::take_turn(Slot& group) {
  thread_.mmu.switch_workgroup();
  observer_ = group.observer;
  const std::size_t count = group.waves.size();
  for (yielded_ = false; group.running != 0;) {
    if (yielded_) return false;
    const u64 phase = group.barrier_phase;
    const bool metered = observer_ && meter_;
    const std::size_t done = metered ? 0 : run_batch(group);
    group.is_fresh = false;
    if (grid_.stopping()) return false;
    bool any_ran = done != 0;
    const std::size_t first = shuffle_ ? (*shuffle_)() % count : 0;
    const bool backwards = shuffle_ && (*shuffle_)() % 2 == 1;
    // Once the barrier has opened, a new round starts, so that the waves stay level with each other.
    for (std::size_t i = done; i < count && group.barrier_phase == phase; ++i) {
      const std::size_t distance = backwards ? count - i : i;
      Wave& wave = group.waves[shuffle_ ? (first + distance) % count : i];
      if (!is_ready(wave)) continue;
      wave.state = Wave::State::ready;
      any_ran = true;
      while (go_on_after(metered ? run_metered(wave) : run_wave(wave), wave)) {
      }
      if (grid_.stopping()) return false;
    }
    if (!any_ran && !yielded_) {
      fail_everywhere(machine::FaultKind::deadlock, "the waves wait at a barrier that not all of them have signalled",
                      &group);
      return false;
    }
  }
  return true;
}

/// If all the waves stand at one place, an engine may take them through barriers without coming back here.
/// Returns how many have had their turn in the round in which it did come back.
std::size_t Worker::run_batch(Slot& group) {
  machine::Executor* engine = engines_.for_batch(group.waves, observer_);
  if (!engine) return 0;
  const Wave& leader = group.waves.front();
  const auto with_leader = [&](const Wave& wave) {
    const bool may_run = wave.state == Wave::State::ready || wave.state == Wave::State::at_barrier;
    return may_run && wave.pc == leader.pc && wave.mode() == leader.mode() && wave.signals == group.barrier_phase &&
           wave.waits == group.barrier_phase;
  };
  if (!group.is_fresh && !std::ranges::all_of(group.waves, with_leader)) return 0;

  auto [stop, last, others_ended] = engine->run_batch(group.waves);
  const std::size_t done = last + 1;
  if (done == group.waves.size() && others_ended && stop == Stop::end && !grid_.dispatch.on_wave_end) {
    group.running = 0;
    return done;
  }
  for (Wave& wave : group.waves) wave.state = Wave::State::ready;
  for (Wave& wave : group.waves.first(last)) go_on_after(others_ended ? Stop::end : Stop::barrier, wave);
  while (go_on_after(stop, group.waves[last])) stop = run_wave(group.waves[last]);
  return done;
}

/// A wave that has only used up its allowance keeps its turn.
Stop Worker::run_metered(Wave& wave) {
  if (meter_->ends_early(wave)) return Stop::end;
  const i64 before = thread_.executed, budget = std::max<i64>(thread_.limit - before, 0);
  const i64 withheld = budget - std::min(budget, meter_->allowance(wave));
  thread_.limit -= withheld;
  const Stop stop = run_wave(wave);
  thread_.limit += withheld;
  meter_->on_run(wave, thread_.executed - before);
  return stop == Stop::yielded && thread_.executed < thread_.limit ? Stop::next_block : stop;
}

void Worker::refill_budget() {
  thread_.limit = full_limit_ = thread_.executed + (shuffle_ ? 1 + (*shuffle_)() % kLongestShuffledRun : kBudget);
}

/// Whether the same wave runs on.
bool Worker::go_on_after(Stop stop, Wave& wave) {
  switch (stop) {
    case Stop::end: end_wave(wave); return false;
    case Stop::barrier: signal_barrier(wave); [[fallthrough]];
    case Stop::barrier_wait:
      ++wave.waits;
      wave.state = Wave::State::at_barrier;
      return false;
    case Stop::next_block:
      if (thread_.executed < thread_.limit) return true;
      [[fallthrough]];
    case Stop::yielded:
      polled_ |= thread_.limit != full_limit_;
      yielded_ = true;
      refill_budget();
      return false;
    case Stop::faulted: fail_in_memory(wave); return false;
    case Stop::service: return serve(wave);
  }
  return false;
}

void Worker::signal_barrier(Wave& wave) {
  ++wave.signals;
  ++wave.workgroup->arrived;
  open_barrier_if_full(*wave.workgroup);
}

void Worker::open_barrier_if_full(machine::Workgroup& group) {
  if (group.arrived < group.running || group.arrived == 0) return;
  group.arrived = 0;
  ++group.barrier_phase;
  if (observer_) observer_->on_barrier_open(group);
}

/// A barrier does not wait for waves that have ended.
void Worker::end_wave(Wave& wave) {
  machine::Workgroup& group = *wave.workgroup;
  wave.state = Wave::State::ended;
  --group.running;
  if (wave.signals > group.barrier_phase && group.arrived != 0) --group.arrived;
  open_barrier_if_full(group);
  if (grid_.dispatch.on_wave_end) grid_.dispatch.on_wave_end(wave.registers);
}

/// Looks at what happens outside the waves: safepoints, freed memory, interrupts and the time-out.
void Worker::poll_events() {
  events_polled_at_ = thread_.executed;
  memory_user_.poll();
  thread_.mmu.refresh();
  if (const auto reason = grid_.poll_events(on_launching_thread_, std::exchange(newly_finished_, 0))) {
    if (resident_.empty() && !admit()) return;
    return fail_everywhere(*reason,
                           *reason == machine::FaultKind::timeout
                               ? fmt::format("still running after {} s", *grid_.device.options().timeout_seconds)
                               : "interrupted");
  }
  if (observer_ && observer_->sees_deadlock())
    return fail_everywhere(machine::FaultKind::deadlock, "every wave waits, and none is left to end the wait");
}

}  // namespace lanewise::runtime
