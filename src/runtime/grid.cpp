#include "runtime/grid.h"

#include <sched.h>

#include <algorithm>

#include "base/host.h"
#include "machine/default_floats.h"
#include "runtime/worker.h"

namespace lanewise::runtime {
namespace {

using namespace std::chrono_literals;

constexpr auto kWorthAThread = 50us;
constexpr auto kProgressEvery = 100ms;

u32 usable_cpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : std::thread::hardware_concurrency();
}

}  // namespace

void GridBarriers::init(u32 resource, u32 count) {
  const std::lock_guard lock(mutex_);
  barriers_[resource % barriers_.size()].awaited = count;
}

u64 GridBarriers::arrive(u32 resource, u32 count) {
  const std::lock_guard lock(mutex_);
  Barrier& barrier = barriers_[resource % barriers_.size()];
  if (barrier.awaited-- > 0) return barrier.phase + 1;
  barrier.awaited = count;
  return ++barrier.phase;
}

u64 GridBarriers::phase(u32 resource) {
  const std::lock_guard lock(mutex_);
  return barriers_[resource % barriers_.size()].phase;
}

std::vector<u32> GridBarriers::counts() {
  const std::lock_guard lock(mutex_);
  std::vector<u32> all;
  all.reserve(barriers_.size());
  for (const Barrier& barrier : barriers_) all.push_back(barrier.awaited);
  return all;
}

Grid::Grid(Device& d, const Dispatch& launched, const Abi& a, Kernel& k, GridBarriers& b, ThreadPool& pool)
    : device(d), dispatch(launched), abi(a), kernel(k), barriers(b), pool_(pool), threads_(d.options().threads) {
  const bool has_one_observer = dispatch.observer && !dispatch.observer->has_one_for_each_thread();
  const bool in_order = dispatch.repeatable || has_one_observer || device.options().shuffle_seed;
  if (in_order || dispatch.on_wave_end || abi.workgroups() < 2) threads_ = 1;
  if (threads_ == 0) threads_ = usable_cpus();
  threads_ = std::clamp<u64>(abi.workgroups(), 1, std::max(threads_, 1u));
}

DispatchResult Grid::run() {
  start_ = last_progress_ = Clock::now();
  work(true);
  while (helpers_started_ && !pool_.finish(help_, kProgressEvery)) {
    if (dispatch.on_progress) dispatch.on_progress(finished(), abi.workgroups());
  }
  if (error_) std::rethrow_exception(error_);

  const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
  result_.compile_seconds =
      std::min(compile_seconds / (helpers_started_ ? threads_ : 1), seconds);  // all threads add to it
  result_.execute_seconds = seconds - result_.compile_seconds;
  std::ranges::sort(result_.approximate);
  result_.approximate.erase(std::unique(result_.approximate.begin(), result_.approximate.end()),
                            result_.approximate.end());
  return std::move(result_);
}

void Grid::work(bool on_launching_thread) {
  try {
    const machine::DefaultFloats floats;
    Worker(*this, on_launching_thread).run();
  } catch (...) {
    const std::lock_guard lock(mutex_);
    error_ = std::current_exception();
    stopping_ = true;
  }
}

u64 Grid::unclaimed() const {
  return abi.workgroups() - std::min(abi.workgroups(), claimed_.load(std::memory_order_relaxed));
}

Grid::Range Grid::claim(u64 most) {
  if (unclaimed() == 0) return {};
  const u64 count = std::clamp<u64>(unclaimed() / (4 * threads_), 1, most);
  const u64 first = claimed_.fetch_add(count, std::memory_order_relaxed);
  return {std::min(first, abi.workgroups()), std::min(first + count, abi.workgroups())};
}

void Grid::fail(u64 workgroup, machine::Fault fault) {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  if (result_.fault && faulty_workgroup_ <= workgroup) return;
  faulty_workgroup_ = workgroup;
  result_.fault = std::move(fault);
}

std::optional<machine::FaultKind> Grid::poll_events(bool on_launching_thread, u64 newly_finished) {
  finished_.fetch_add(newly_finished, std::memory_order_relaxed);
  if (dispatch.interrupt && dispatch.interrupt->load()) return machine::FaultKind::interrupted;
  watch_host_memory();
  const Clock::time_point now = Clock::now();
  const auto running = now - start_;
  if (const auto timeout = device.options().timeout_seconds; timeout && running > *timeout * 1s)
    return machine::FaultKind::timeout;
  if (!on_launching_thread) return {};
  if (!helpers_started_ && threads_ > 1 && running > kWorthAThread) {
    helpers_started_ = true;
    pool_.post(help_, std::min<u64>(threads_ - 1, unclaimed()));
  }
  if (dispatch.on_progress && now - last_progress_ >= kProgressEvery) {
    last_progress_ = now;
    dispatch.on_progress(finished(), abi.workgroups());
  }
  return {};
}

void Grid::retire(const machine::ThreadState& thread, u64 newly_finished) {
  finished_.fetch_add(newly_finished, std::memory_order_relaxed);
  const std::lock_guard lock(mutex_);
  result_.wave_instructions += thread.executed;
  result_.compiled += thread.compiled;
  result_.accesses_in_spans += thread.accesses_in_spans;
  if (thread.executions) {
    std::vector<machine::Executions>& all = result_.executions;
    for (machine::Executions& more : kernel.code.executions(thread.executions)) {
      const auto address = [](const machine::Executions& known) { return known.instruction.address; };
      const auto place = std::ranges::lower_bound(all, address(more), {}, address);
      if (place != all.end() && address(*place) == address(more)) {
        place->count += more.count;
      } else {
        all.insert(place, std::move(more));
      }
    }
  }
  for (u32 i = 0; i < thread.approximations_met.size(); ++i) {
    if (thread.approximations_met[i]) result_.approximate.push_back(kernel.code.approximation(i));
  }
}

}  // namespace lanewise::runtime
