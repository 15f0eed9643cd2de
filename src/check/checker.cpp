#include "check/checker.h"

#include <fmt/format.h>

#include <algorithm>

#include "check/checks.h"
#include "check/speculation/guard.h"

namespace lanewise::check {

Checker::Checker(const launch::Launch& launch, Filter filter, Findings::Callback on_finding)
    : filter_(std::move(filter)),
      context_(launch, filter_, std::move(on_finding)),
      waves_in_a_group_(divide_up(launch.block().product(), context_.lanes)) {
  checks_ = make_checks(context_, filter_);
}

Checker::Checker(const launch::Launch& launch, Filter filter, SharedMemoryState& shared, bool screens)
    : filter_(std::move(filter)),
      context_(launch, filter_, {}),
      waves_in_a_group_(divide_up(launch.block().product(), context_.lanes)) {
  context_.screens = screens;
  checks_ = make_checks(context_, filter_);
  auto screen = screens ? std::make_unique<Screen>(context_) : nullptr;
  guard_ = std::make_unique<Guard>(context_, shared, screen.get());
  if (screen) checks_.push_back(std::move(screen));
}

Checker::~Checker() = default;

void Checker::only_follow(const RacedWords& words) {
  checks_.clear();
  checks_.push_back(follow_raced_values(context_, words));
}

void Checker::absorb(const Checker& other) {
  context_.findings.absorb(other.context_.findings);
  context_.dropped_lanes += other.context_.dropped_lanes;
  context_.overflows.insert(other.context_.overflows.begin(), other.context_.overflows.end());
}

bool Checker::sees_deadlock() const {
  if (guard_) guard_->abandon_on_error();
  return context_.deadlocked;
}

Group Checker::group_of(const machine::Workgroup& workgroup) {
  const u32 slot = slots_.try_emplace(&workgroup, slots_.size()).first->second;
  return {workgroup, slot, slot * waves_in_a_group_};
}

Checker::Watched& Checker::watch(const machine::Translation& translation) {
  Watched& watched = watched_[&translation];
  if (watched.site) return watched;
  const Site& site =
      context_.sites.emplace_back(translation.instruction, translation.program, context_.target, context_.sites.size());
  if (guard_) guard_->prepare(site);
  watched.translation = &translation;
  watched.site = &site;
  watched.ticks = isa::is_memory(site.instruction.encoding) || site.signals_barrier() ||
                  site.exits(ir::Exit::Kind::end) || site.exits(ir::Exit::Kind::named_barrier);
  // The race detector has to see each tick, and the guard each atomic that it may have to defer.
  watched.can_skip = (context_.screens || !watched.ticks) && site.raised.queue != isa::Queue::message &&
                     (!site.is_atomic || site.unit == semantics::Unit::lds);
  for (const auto& check : checks_) {
    const Check::Interest interest = check->prepare(site);
    if (!interest.can_skip && (interest.accesses || interest.steps)) watched.can_skip = false;
    if (interest.exit) watched.exits.push_back(check.get());
    if (interest.skipped_accesses) watched.skipped_accesses.push_back(check.get());
    if (interest.accesses) watched.accesses.push_back(check.get());
    if (interest.steps) watched.steps.push_back(check.get());
  }
  return watched;
}

void Checker::switch_to(const machine::Wave& wave) {
  if (!wave_ || wave_->workgroup != wave.workgroup) group_slot_ = group_of(*wave.workgroup).slot;
  wave_ = &wave;
  wave_slot_ = group_slot_ * waves_in_a_group_ + wave.index;
}

[[gnu::always_inline]] inline Event Checker::event_of(const machine::Step& step) {
  if (current_->translation != &step.translation) {
    if (!current_->next || current_->next->translation != &step.translation) current_->next = &watch(step.translation);
    current_ = current_->next;
  }
  if (wave_ != &step.wave) [[unlikely]]
    switch_to(step.wave);
  exec_ = step.wave.registers.exec();
  return {event_at(*current_->site), step};
}

Touch Checker::touch_of(ir::Op op, const machine::ResolvedAccess& resolved, Area area) const {
  const u64* addresses = resolved.addresses.data();
  const u32 bytes = resolved.access.bytes;
  const LaneMask lanes = resolved.lanes(area);
  return {
      op,       resolved.access, area, bytes, lanes, context_.lanes, extent_of(addresses, context_.lanes, lanes, bytes),
      addresses};
}

void Checker::on_workgroup_start(const machine::Workgroup& workgroup) {
  const Group group = group_of(workgroup);
  if (guard_) guard_->on_workgroup_start(workgroup);
  context_.findings.start_workgroup(workgroup.number);
  for (Outstanding& outstanding : context_.outstanding.waves(group)) outstanding.reset();
  for (const auto& check : checks_) check->on_workgroup_start(group);
}

void Checker::on_workgroup_end(const machine::Workgroup& workgroup) {
  const Group group = group_of(workgroup);
  for (const auto& check : checks_) check->on_workgroup_end(group);
  if (guard_) guard_->on_workgroup_end();
}

void Checker::on_barrier_open(const machine::Workgroup& workgroup) {
  const Group group = group_of(workgroup);
  for (const auto& check : checks_) check->on_barrier_open(group, tick_);
  tick_ += 2;
}

void Checker::commit() {
  for (const auto& check : checks_) check->commit();
}

void Checker::warn_of_limits(report::Report& report) const {
  context_.findings.warn_of_limit(report);
  for (const std::string& overflow : context_.overflows)
    report.warn(fmt::format("in {}, {}", context_.launch.kernel_name(), overflow));
}

void Checker::on_access(const machine::Step& step, const ir::Node& memory) {
  const machine::ResolvedAccess resolved(step, memory);
  has_deferred_ = false;
  if (resolved.active == 0) return;
  const Event event = event_of(step);
  lds_lanes_ = resolved.lanes(Area::lds);
  if (lds_lanes_ != 0 && resolved.access.space == ir::Space::flat) context_.stepped_sites.insert(event.site.index);
  for (const Area area : machine::kAreas) {
    if (resolved.lanes(area) == 0) continue;
    Access access{touch_of(memory.op, resolved, area), memory};
    if (guard_ && area == Area::global) {
      has_deferred_ = memory.op == ir::Op::atomic;
      if (has_deferred_) guard_->defer_atomic(event, access);
      access.is_constant = !has_deferred_ && guard_->on_access(event, access).size() != 0;
    }
    for (Check* check : current_->accesses) check->on_access(event, access);
  }
}

void Checker::on_step(const machine::Step& step) {
  const Event event = event_of(step);
  ++context_.steps;
  for (Check* check : current_->steps) check->on_step(event);
  for (Check* check : current_->exits) check->on_exit(event);
  if (event.site.raised.counters != 0) {
    context_.outstanding[wave_slot_].issue(event.site, event.exec, std::exchange(lds_lanes_, 0), context_.target,
                                           tick_);
  } else if (event.site.wait) {
    context_.outstanding[wave_slot_].wait(*event.site.wait);
  }
  tick_ += current_->ticks;
}

}  // namespace lanewise::check
