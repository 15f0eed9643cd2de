#include "driver/check/program_check.h"

#include <unistd.h>

#include "driver/check/lost_atomics.h"
#include "driver/process.h"

namespace lanewise::driver {
namespace {

using machine::kPageBytes;

thread_local bool has_given_work = false;

bool reads_last_error(std::string_view function) { return function.ends_with("LastError"); }

/// For bytes that need not be whole pages.
void mark_part(std::span<std::byte> bytes, machine::UnwrittenMemory& unwritten) {
  using PageBits = machine::UnwrittenMemory::PageBits;
  for (std::byte& byte : bytes)
    byte = static_cast<std::byte>(machine::kUnwrittenWord >> reinterpret_cast<u64>(&byte) % 4 * 8);
  while (!bytes.empty()) {
    const u64 offset = reinterpret_cast<u64>(bytes.data()) % kPageBytes;
    const u64 count = std::min(bytes.size(), kPageBytes - offset);
    const PageBits bits = ~PageBits() >> (kPageBytes - count) << offset;
    unwritten.update(bytes.data() - offset, bits, bits);
    bytes = bytes.subspan(count);
  }
}

}  // namespace

ProgramCheck::ProgramCheck(Process& process)
    : process_(process), reporter_(process), races_(reporter_, process.session) {}

// Work

void ProgramCheck::examine(const std::shared_ptr<Work>& work, const VacantMemory& vacant) {
  work->has_bytes = true;
  vacant.check(work, reporter_);
  races_.compare(work);
  races_.judge();
  if (host_buffers_ != 0 && reporter_.wants(check::Kind::stream_race)) host_races_.add(work, process_.program->buffers);
}

void ProgramCheck::on_operation(const std::shared_ptr<const Operation>& operation) {
  const std::lock_guard lock(mutex_);
  has_given_work = true;
  workspaces_.on_operation(*operation, process_.program->buffers);
  const auto early = early_.extract(operation.get());
  const std::shared_ptr<Work> work = early ? early.mapped() : std::make_shared<Work>(operation);
  races_.add(work);
  if (early || work->has_bytes) return examine(work, vacant_);
  late_[operation.get()] = {work, vacant_};
}

void ProgramCheck::on_launch_end(const launch::Launch& launch, launch::Footprint& footprint, report::Report& report,
                                 bool faulted) {
  const std::shared_ptr<const Operation> operation = process_.program->submissions.operation_of(launch);
  const std::lock_guard lock(mutex_);
  for (report::Finding& finding : report.findings) reporter_.add_origin(finding);
  has_faulted_ |= faulted;
  if (faulted) return races_.judge(/*is_last=*/true);  // the runtime may now abort

  workspaces_.on_launch_end(footprint, report, process_.program->buffers);
  const auto late = late_.extract(operation.get());
  std::shared_ptr<Work> work = late ? late.mapped().work : nullptr;
  if (!work) {
    work = std::make_shared<Work>(
        operation ? operation : std::make_shared<Operation>(Operation{.site = std::make_shared<CallSite>()}));
  }
  work->take(launch, footprint, process_);
  find_lost_atomics(work, process_, reporter_);
  if (late) {
    examine(work, late.mapped().vacant);
  } else if (operation) {
    early_[operation.get()] = work;
  } else if (uses_hip_ && reporter_.wants(check::Kind::stream_race)) {
    process_.session.warn(
        fmt::format("a launch of {} was not matched to a call of HIP, so a stream-race with it may "
                    "have been missed",
                    launch.kernel_name()));
  }
}

void ProgramCheck::on_host_wait(const Frontier& done) {
  const std::lock_guard lock(mutex_);
  races_.on_host_wait(done);
  host_races_.on_host_wait();
}

// Memory

void ProgramCheck::mark_unwritten(const Buffer& buffer) {
  machine::UnwrittenMemory* unwritten = process_.launcher.unwritten();
  const auto allocation = process_.addresses.find(buffer.address);
  if (!unwritten || !allocation || !allocation->owner || buffer.end() > allocation->end()) return;
  const std::span bytes = allocation->bytes().subspan(buffer.address - allocation->address, buffer.size);
  // Work that is still to run may need what the memory holds from its last life.
  if (!buffer.is_hosts() && !process_.activity.settle()) return;
  if (buffer.kind == Buffer::Kind::block || buffer.address != allocation->address) {
    if (unwritten->is_tracked(bytes.data())) mark_part(bytes, *unwritten);
  } else if (buffer.address % kPageBytes == 0) {
    const BufferObjects::Handle object = process_.addresses.object_at(buffer.address);
    process_.launcher.note_new_memory(bytes, allocation->owner, !object || !object->is_shared());
  }
}

void ProgramCheck::on_allocation(const Buffer& buffer, const std::shared_ptr<const Operation>& /*operation*/) {
  using enum Buffer::Kind;
  bool is_reused = false;
  {
    const std::lock_guard lock(mutex_);
    host_buffers_ += buffer.is_hosts();
    for (const VacantMemory::Range& range : vacant_.occupy(buffer)) {
      is_reused = true;
      if (range.free) races_.on_reuse(buffer, range.free);
    }
  }
  // Fresh device memory was marked when the HSA runtime gave it.
  if (buffer.kind == pinned || buffer.kind == managed || buffer.kind == block || (buffer.kind == pooled && is_reused))
    mark_unwritten(buffer);
}

void ProgramCheck::on_free(const Buffer& buffer, const std::shared_ptr<const Operation>& operation) {
  const std::lock_guard lock(mutex_);
  host_buffers_ -= buffer.is_hosts();
  if (buffer.kind != Buffer::Kind::block) workspaces_.on_free(buffer);
  if (buffer.is_hosts()) host_races_.on_free(buffer);
  const bool is_kept = buffer.kind == Buffer::Kind::block ||
                       (buffer.kind == Buffer::Kind::pooled && process_.addresses.find(buffer.address));
  if (is_kept) {
    vacant_.vacate(buffer.address, {buffer.end(), buffer, operation});
  } else {
    vacant_.forget(buffer.address, buffer.end());
  }
}

void ProgramCheck::on_pool(u64 address, u64 size) {
  const std::lock_guard lock(mutex_);
  if (address + size > address) vacant_.vacate(address, {address + size});
}

void ProgramCheck::on_release(u64 address, u64 size) {
  const std::lock_guard lock(mutex_);
  vacant_.forget(address, address + size);
}

// Calls

void ProgramCheck::before_call() {
  uses_hip_ = true;
  host_races_.disarm();
}

/// A launch's bytes are known only when it has ended. So where the host could race with it, the host waits here.
void ProgramCheck::after_call() {
  if (host_buffers_ == 0 || !reporter_.wants(check::Kind::stream_race)) return;
  if (std::exchange(has_given_work, false)) process_.activity.settle();
  const std::lock_guard lock(mutex_);
  host_races_.arm();
}

void ProgramCheck::on_result(std::string_view function, std::string_view error) {
  const bool has_failed = !error.empty() && !reads_last_error(function);
  if (!has_failed && !has_failures_) return;
  const std::lock_guard lock(mutex_);
  // After a fault every call fails.
  if (const auto last = failures_.extract(gettid()); last && !reads_last_error(function) && !has_faulted_)
    reporter_.api_error(*last.mapped().site, last.mapped().error);
  if (has_failed) failures_[gettid()] = {CallSite::here(function), error};
  has_failures_ = !failures_.empty();
}

void ProgramCheck::on_exit(int status) {
  const std::lock_guard lock(mutex_);
  host_races_.disarm();
  races_.judge(/*is_last=*/true);
  if (status != 0 || has_faulted_) return;
  if (const u64 count = workspaces_.harmless_stores()) process_.session.excuse_undefined_stores(count);
  for (const auto& [thread, failure] : failures_) reporter_.api_error(*failure.site, failure.error);
  reporter_.leaks(process_.program->buffers.live());
}

}  // namespace lanewise::driver
