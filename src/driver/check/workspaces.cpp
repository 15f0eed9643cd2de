#include "driver/check/workspaces.h"

#include <algorithm>

namespace lanewise::driver {
namespace {

using launch::Footprint;

bool reads(const Footprint& footprint, u64 first, u64 end) {
  return std::ranges::any_of(std::array{Footprint::read, Footprint::watch, Footprint::atomic}, [&](Footprint::Use use) {
    const auto next = footprint.pages[use].lower_bound(first / machine::kPageBytes * machine::kPageBytes);
    return next != footprint.pages[use].end() && next->first < end;
  });
}

}  // namespace

void Workspaces::on_operation(const Operation& operation, const Buffers& buffers) {
  if (operation.kind == Operation::Kind::other) results.note_use();
  if (const std::optional<Buffer> source = buffers.at(operation.source.address))
    copied_[source->address] = source->end();
}

/// hipFree has waited for the launches that might yet have made it a holder.
void Workspaces::on_free(const Buffer& buffer) {
  if (buffer.kind != Buffer::Kind::pooled && !holders_.contains(buffer.address)) copied_.erase(buffer.address);
}

void Workspaces::on_launch_end(const Footprint& footprint, const report::Report& report, const Buffers& buffers) {
  const bool was_checked = !footprint.sites.empty();
  if (!was_checked && !holders_.empty()) results.note_use();
  if (results.are_used()) return;
  for (auto& [address, holder] : holders_) holder.has_been_read |= reads(footprint, address, holder.end);
  stores_ += launch::count_undefined_stores(report.findings);
  for (const u64 page : results.take_new_pages()) {
    // A launch does not follow its own results.
    const std::optional<Buffer> buffer = buffers.at(page);
    const bool is_private = buffer && (buffer->kind == Buffer::Kind::device || buffer->kind == Buffer::Kind::pooled);
    if (!is_private || reads(footprint, buffer->address, buffer->end())) return results.note_use();
    holders_[buffer->address] = {buffer->end()};
  }
}

u64 Workspaces::harmless_stores() const {
  const auto is_workspace = [&](const auto& holder) {
    const auto overlaps = [&](const auto& copied) {
      return copied.first < holder.second.end && holder.first < copied.second;
    };
    return holder.second.has_been_read && std::ranges::none_of(copied_, overlaps);
  };
  return !results.are_used() && !holders_.empty() && std::ranges::all_of(holders_, is_workspace) ? stores_ : 0;
}

}  // namespace lanewise::driver
