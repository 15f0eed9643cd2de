#include "check/speculation/speculation.h"

#include <ranges>
#include <unordered_map>

#include "machine/default_floats.h"

namespace lanewise::check {
namespace {

using Pages = std::unordered_map<u64, std::vector<const Guard::Page*>>;

Pages pages_of(std::span<const std::unique_ptr<Checker>> checkers) {
  Pages pages;
  for (const auto& checker : checkers)
    checker->guard().pages().for_each([&](u64 address, const Guard::Page& page) { pages[address].push_back(&page); });
  return pages;
}

}  // namespace

/// What a workgroup finds in its LDS and registers, or reads in a race, depends on the thread. So those must be errors.
bool Speculation::suits(const launch::Launch& launch, const Filter& filter) {
  return launch.grid().product() > 1 && !launch.snippet && !launch.device.options().shuffle_seed &&
         filter.wants(Kind::uninitialised_read) && filter.wants(Kind::global_race);
}

machine::Observer& Speculation::for_this_thread() {
  auto checker = std::make_unique<Checker>(launch_, filter_, shared_, attempt_.screens);
  checker->follow_on_from(infinities_);
  const std::lock_guard lock(mutex_);
  return *checkers_.emplace_back(std::move(checker));
}

std::optional<runtime::DispatchResult> Speculation::run() {
  runtime::Dispatch dispatch = launch_.dispatch;
  dispatch.observer = this;
  const auto give_up_order = [&] {
    attempt_.order = shared_.is_in_order ? Attempt::Order::for_good : Attempt::Order::in_order;
  };
  try {
    runtime::DispatchResult result = launch_.device.dispatch(dispatch);
    using enum machine::FaultKind;
    const bool was_stopped = result.fault && (result.fault->kind == timeout || result.fault->kind == interrupted);
    if (was_stopped || (!result.fault && !threads_have_met())) {
      apply_atomics();
      return !was_stopped && checkers_[0]->raced_words().are_the_only_races() ? judge_races() : result;
    }
    give_up_order();
  } catch (const Abandoned&) {
    give_up_order();
  } catch (const NeedsSteps&) {
    attempt_.screens = false;
  }
  undo();
  return std::nullopt;
}

runtime::DispatchResult Speculation::judge_races() {
  undo();
  Checker follower(launch_, filter_);
  follower.only_follow(checkers_[0]->raced_words());
  runtime::Dispatch dispatch = launch_.dispatch;
  dispatch.observer = &follower;
  runtime::DispatchResult result = launch_.device.dispatch(dispatch);
  if (!result.fault && !follower.uses_raced_value()) checkers_[0]->excuse_raced_reads();
  return result;
}

void Speculation::apply_atomics() const {
  std::vector<const DeferredAtomics*> threads;
  threads.reserve(checkers_.size());
  for (const auto& checker : checkers_) threads.push_back(&checker->guard().atomics());
  const machine::DefaultFloats floats;
  DeferredAtomics::apply(threads);
}

bool Speculation::threads_have_met() const {
  if (checkers_.size() < 2) return false;
  for (const auto& [address, pages] : pages_of(checkers_)) {
    for (u32 line = 0; pages.size() > 1 && line < Guard::Page::kLines; ++line) {
      LineUse all;
      for (const Guard::Page* page : pages) {
        if (all.meets(page->lines[line]) != 0) return true;
        all.add(page->lines[line]);
      }
    }
  }
  return false;
}

/// The newest first, since two addresses may map one page.
void Speculation::undo() const {
  const Pages pages = pages_of(checkers_);
  for (const UndoLog::Page& saved : shared_.undo.pages() | std::views::reverse) {
    for (const Guard::Page* page : pages.at(saved.address)) {
      for (u32 line = 0; line < Guard::Page::kLines; ++line) saved.restore(line, page->lines[line].written);
    }
  }
}

std::vector<std::unique_ptr<Checker>> Speculation::take_checkers() {
  for (const auto& other : checkers_ | std::views::drop(1)) checkers_[0]->absorb(*other);
  return std::move(checkers_);
}

}  // namespace lanewise::check
