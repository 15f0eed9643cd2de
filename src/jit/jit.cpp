#include "jit/jit.h"

#include <chrono>

#include "jit/dump.h"
#include "machine/pages.h"

namespace lanewise::jit {
namespace {

using machine::Stop;
using machine::Wave;

/// After how many more waves a trace that may improve is recorded again. They are prime, so that it is not always the
/// same wave of a workgroup or the same trip of a loop.
constexpr std::array kRetries{251, 1009, 4001, 16001};
constexpr u32 kRetriesBeforeUnrolling = 2;

/// Each time that a wave fails a trace's guards, the next takes less for granted.
Speculation speculation_at(const Entry& entry) {
  if (entry.failures >= 2) return entry.failures == 2 ? Speculation::addresses : Speculation::none;
  return entry.failures == 0 && entry.retries >= kRetriesBeforeUnrolling ? Speculation::loops : Speculation::branches;
}

Context& own_context() {
  thread_local const std::shared_ptr<std::byte> pages = machine::map_pages(Context::kBytes);
  return *reinterpret_cast<Context*>(pages.get());
}

Entry& entry_for(Place& place, const Wave& wave) { return place.entries[wave.registers.all_active()]; }

}  // namespace

Place& CompiledCode::place(u64 pc, u32 mode, const machine::Block* block) {
  return *places_.get(block ? block->key() : pc, mode,
                      [&] { return std::unique_ptr<Place>(new Place{{{stubs().cold, pc}, {stubs().cold, pc}}}); });
}

void CompiledCode::compile(Entry& entry, const Wave& wave, machine::Mmu& mmu, const machine::Block* block) {
  const std::lock_guard lock(mutex_);
  const bool is_retry = entry.settled != nullptr;
  if (is_retry && entry.countdown >= 0) return;  // another thread has seen to it
  entry.retries += is_retry;
  entry.countdown = entry.retries < kRetries.size() ? kRetries[entry.retries] : INT32_MAX;
  Trace trace = record_trace({flow_, emitter_.host(), wave, mmu, speculation_at(entry), demands_.yields_exactly,
                              place(wave.pc, wave.mode(), block).seen, block});
  if (!is_retry || trace.score > entry.score) install(entry, std::move(trace));
  if (entry.retries >= kRetries.size()) entry.code = entry.settled;
}

void CompiledCode::install(Entry& entry, Trace trace) {
  Compiled& compiled = traces_.emplace_back();
  compiled.trace = std::move(trace);
  compiled.otherwise.code = entry.settled ? entry.settled : stubs().cold;
  compiled.otherwise.pc = entry.pc;
  compiled.otherwise.failures = entry.failures + 1;

  Links links{entry, [&](u64 pc, u32 mode) -> Place& { return place(pc, mode); }};
  if (demands_.counts_executions) links.counter = code_.add_counter(compiled.trace.instructions);
  std::string listing;
  const std::string folder = dump_folder();
  emitter_.emit(compiled, links, folder.empty() ? nullptr : &listing);
  if (!folder.empty()) dump(folder, compiled.trace, listing);
  if (!compiled.code) return;
  entry.score = compiled.trace.score;
  entry.settled = compiled.settled;
  entry.code = compiled.code.get();

  // Only the handlers still look at any of this.
  compiled.trace.guards = {};
  if (compiled.calls.empty()) compiled.trace.program.nodes = std::vector<ir::Node>();
}

Jit::Jit(CompiledCode& code, interpreter::Interpreter& interpreter, machine::ThreadState& thread, u32 threshold,
         std::atomic<double>& compile_seconds)
    : code_(code),
      interpreter_(interpreter),
      thread_(thread),
      threshold_(threshold),
      compile_seconds_(compile_seconds),
      stubs_(code.stubs()),
      context_(own_context()) {}

Stop Jit::run(Wave& wave) {
  context_.first = context_.end = nullptr;
  return run_from(&wave, code_.place(wave.pc, wave.mode()));
}

Jit::BatchStop Jit::run_batch(std::span<Wave> waves) {
  Place& start = code_.place(waves.front().pc, waves.front().mode());
  context_.first = waves.data();
  context_.end = waves.data() + waves.size();
  context_.start = &start;
  const Stop stop = run_from(waves.data(), start);
  return {stop, context_.frame.wave->index, context_.meeting == Context::kAtEnd};
}

Stop Jit::run_observed(Wave& wave, const machine::Block& block, machine::BlockObserver& observer) {
  set_frame(wave);
  context_.frame.observer = &observer;
  context_.frame.instructions = block.instructions.size();
  if (!block.code) block.code = &code_.place(wave.pc, wave.mode(), &block);
  for (Entry* entry = &entry_for(*static_cast<Place*>(block.code), wave); has_code(*entry, wave, &block);) {
    context_.entry = nullptr;
    const Stop stop = stubs_.enter(&context_, &wave, entry->code, entry);
    entry = context_.entry;
    if (!entry) return stop;
  }
  return interpreter_.run_observed(wave, block, observer);
}

void Jit::set_frame(Wave& wave) {
  context_.frame.areas[interpreter::Location::temporary] = reinterpret_cast<u32*>(&context_);
  context_.frame.lanes = wave.registers.lanes;
  context_.frame.wave = &wave;
  context_.frame.thread = &thread_;
}

[[gnu::always_inline]] inline bool Jit::has_code(Entry& entry, const Wave& wave, const machine::Block* block) {
  const bool is_cold = entry.code.load(std::memory_order_acquire) == stubs_.cold;
  const bool is_due =
      is_cold ? entry.heat.fetch_add(1, std::memory_order_relaxed) >= threshold_ && !entry.is_claimed.exchange(true)
              : entry.countdown.load(std::memory_order_relaxed) < 0;
  return is_due ? compile(entry, wave, block) : !is_cold;
}

[[gnu::noinline]] bool Jit::compile(Entry& entry, const Wave& wave, const machine::Block* block) {
  const auto start = std::chrono::steady_clock::now();
  code_.compile(entry, wave, thread_.mmu, block);
  compile_seconds_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return entry.code != stubs_.cold;
}

Stop Jit::run_from(Wave* wave, Place& place) {
  context_.meeting = 0;
  set_frame(*wave);
  for (Entry* entry = &entry_for(place, *wave);;) {
    Stop stop = Stop::next_block;
    if (has_code(*entry, *wave)) {
      stop = stubs_.enter(&context_, wave, entry->code, entry);
    } else {
      stop = interpreter_.run_block(*wave);
      context_.entry = nullptr;
      if (stop == Stop::end || stop == Stop::barrier) {
        const void* meeting =
            stop == Stop::end ? reinterpret_cast<void*>(Context::kAtEnd) : &code_.place(wave->pc, wave->mode());
        stop = stubs_.enter(&context_, wave, stubs_.next_turn, meeting);
      }
    }
    if (stop != Stop::next_block) return stop;
    wave = context_.frame.wave;
    entry = context_.entry ? context_.entry : &entry_for(code_.place(wave->pc, wave->mode()), *wave);
  }
}

}  // namespace lanewise::jit
