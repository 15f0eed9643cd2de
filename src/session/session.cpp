#include "session/session.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "base/exit_status.h"
#include "base/files.h"
#include "base/host.h"
#include "base/text.h"
#include "launch/options.h"
#include "launch/undefined_results.h"
#include "report/options.h"
#include "session/options.h"

namespace lanewise::session {
namespace {

using report::Json;

constexpr u64 kNoLimit = ~u64{0} >> 1;

/// If anyone still reads it.
void write_standard_error(std::string_view text) {
  try {
    write_all(STDERR_FILENO, printable(text), "to standard error");
  } catch (const InputError&) {
    return;
  }
}

std::pair<u64, u64> standard_error_identity() {
  struct stat status = {};
  fstat(STDERR_FILENO, &status);
  return {status.st_dev, status.st_ino};
}

/// The same for findings of one kind at one place in the code.
std::string identity(const report::Finding& finding) {
  const report::Location& at = finding.location;
  std::string key = fmt::format("{} {} {} {}", finding.kind, finding.kernel, at.pc ? at.instruction : finding.message,
                                at.pc.value_or(0));
  if (finding.severity == report::Severity::warning) key += " warning";
  for (const report::Location& other : finding.related)
    key += fmt::format(" {} {}", other.pc.value_or(0), at.pc ? "" : other.message);
  return key;
}

}  // namespace

void Session::create(const std::string& folder, std::string_view command, const Settings& settings,
                     const launch::Channels& channels) {
  write_file(folder + "/settings", {settings.serialise()});
  const Json tool = Json::Array{command, channels.steps, channels.page, channels.last_report, channels.editor};
  write_file(folder + "/tool", {tool.dump()});
  const auto [device, inode] = standard_error_identity();
  const Shared shared{0, 0, device, inode};
  write_file(folder + "/shared", {as_text(std::as_bytes(std::span(&shared, 1)))});
  for (const char* name : {"/journal", "/ledger", "/buffers"}) write_file(folder + name, {""});
}

Session::Session(std::string folder)
    : folder_(std::move(folder)),
      settings_(Settings::deserialise(read_file(folder_ + "/settings", kNoLimit).view)),
      gpu_(target::find_gpu(settings_.get(option::kGpu).value_or(""))),
      gpu_count_(settings_.get(option::kGpuCount).value_or(1)),
      journal_(open_or_throw(folder_ + "/journal", O_WRONLY | O_APPEND)) {
  const Json tool = Json::parse(read_file(folder_ + "/tool", kNoLimit).view, folder_ + "/tool");
  const std::span<const Json> parts = tool.items();
  command_ = parts[0].text();
  channels_ = {parts[1].text(), parts[2].text(), parts[3].text(), parts[4].text()};
  gpu_.memory_bytes = settings_.get(option::kMemory).value_or(gpu_.memory_bytes);
  const Descriptor file(open_or_throw(folder_ + "/shared", O_RDWR));
  shared_ = std::static_pointer_cast<Shared>(map_memory(sizeof(Shared), MAP_SHARED, file.number()));
  if (!shared_) throw InputError("cannot map {}/shared: set TMPDIR to a local folder", folder_);
}

bool Session::lists_launches() const {
  return settings_.has(option::kJson) || settings_.has(option::kKernel) || settings_.has(option::kLaunch);
}

void Session::append(const Json& entry) {
  try {
    // The newline comes first, so that an entry cut short cannot spoil the next.
    write_all(journal_.number(), "\n" + entry.dump(), folder_ + "/journal");
  } catch (const InputError& error) {
    shared_->journal_is_incomplete = true;  // this process's parent may not pass its status on
    write_standard_error(fmt::format("lanewise: {}\n", error.what()));
    _exit(exit_status::own_failure);
  }
}

void Session::echo(std::string_view text) const {
  if (standard_error_identity() == std::pair(shared_->error_device, shared_->error_inode)) return;
  write_standard_error(text);
}

void Session::add(const report::Report& report, bool urgent) {
  Json entry = Json::Object{{"report", to_json(report, /*with_timelines=*/true)}};
  if (!report.text.empty()) entry["text"] = report.text;
  append(entry);
  if (urgent) echo(warnings_text(report, "lanewise: ") + findings_text(report));
}

void Session::add_finding(std::string_view kind, std::string message) {
  add({.findings = {{.kind = std::string(kind), .message = std::move(message)}}}, true);
}

bool Session::is_new(const std::string& message) {
  const std::lock_guard lock(mutex_);
  return said_.insert(message).second;
}

void Session::warn(const std::string& warning) {
  if (is_new(warning)) add({.warnings = {warning}}, true);
}

void Session::refuse(const std::string& message) {
  if (!is_new(message)) return;
  append(Json::Object{{"failure", message}});
  echo(fmt::format("lanewise: {}\n", message));
}

void Session::fail(const std::string& message) {
  refuse(message);
  _exit(exit_status::own_failure);
}

Session::Results Session::results() const {
  Results results;
  u64 harmless_stores = 0;
  const std::string path = folder_ + "/journal";
  const Bytes journal = read_file(path, kNoLimit);
  for (const std::string_view line : split(journal.view, '\n')) {
    if (line.empty()) continue;
    watch_host_memory();
    try {
      const Json entry = Json::parse(line, path);
      if (entry.has("failure") && !std::ranges::count(results.failures, entry.at("failure").text()))
        results.failures.push_back(entry.at("failure").text());
      if (entry.has("harmless_stores")) harmless_stores += entry.at("harmless_stores").number();
      if (!entry.has("report")) continue;
      report::Report part = report::report_from_json(entry.at("report"), path);
      part.text = entry.find("text").text_or("");
      results.report.merge(std::move(part));
    } catch (const InputError&) {
      if (shared_->journal_is_incomplete) continue;
      results.report.warn("a process was killed while it recorded a launch, which is missing from this report");
    }
  }
  if (shared_->journal_is_incomplete)
    results.failures.push_back(
        fmt::format("launches are missing from this report, for want of room in {}", folder_of(folder_)));
  if (auto& launches = results.report.launches) std::ranges::sort(*launches, {}, &report::Launch::id);
  if (harmless_stores == launch::count_undefined_stores(results.report.findings))
    launch::excuse_undefined_stores(results.report.findings);
  fold_repeats(results.report.findings, identity);
  return results;
}

}  // namespace lanewise::session
