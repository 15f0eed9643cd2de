// Records which bytes a program's launch touches. It finds nothing itself: the driver compares the launches.
#include "launch/footprint.h"

#include "check/checks.h"
#include "check/page_map.h"

namespace lanewise::check {
namespace {

using launch::Footprint;
using Page = Footprint::Page;

bool bypasses_caches(const Site& site) {
  return !site.memory.cache.non_temporal && site.memory.cache.scope >= isa::Scope::device;
}

class FootprintRecorder final : public Check {
 public:
  explicit FootprintRecorder(Context& context) : context_(context) {}

  Interest prepare(const Site& site) override {
    const isa::Counter stores = context_.target.has(Feature::store_counter) ? isa::Counter::vs : isa::Counter::vm;
    if (site.wait && (*site.wait)[stores] == 0) store_waits_.insert(site.instruction.address);
    releases_ |= site.invalidates >= isa::Scope::device || site.writes_back_l2 >= isa::Scope::device ||
                 (site.is_atomic && site.memory.cache.atomic_scope == isa::Scope::system);
    if (site.accesses_memory()) sites_.push_back(&site);
    return {.accesses = site.accesses_memory(), .can_skip = true, .skipped_accesses = site.accesses_memory()};
  }

  void on_access(const Event& event, const Access& access) override { record(event.site, access); }

  void on_skipped_access(const SiteEvent& event, const Touch& touch, ByteRange& ignored) override {
    record(event.site, touch);
    narrow(ignored, touch.extent.is_dense ? touch.extent : Extent{});
  }

  void commit() override {
    Footprint& footprint = *context_.launch.footprint;
    const std::lock_guard lock(footprint.mutex);
    footprint.releases |= releases_;
    for (const Site* site : sites_) {
      const isa::Instruction& instruction = site->instruction;
      Footprint::Site& known = footprint.sites[static_cast<u32>(instruction.address)];
      known.place = {instruction.address, instruction.text};
      known.is_awaited |= site->stores && store_waits_.contains(instruction.next());
    }
    for (u32 use = 0; use < Footprint::uses; ++use) {
      pages_[use].for_each([&](u64 address, const Page& page) {
        Page& all = footprint.pages[use][address];
        for (u32 line = 0; line < Page::kLines; ++line) all.add(line, page.lines[line], page.sites[line]);
      });
    }
  }

 private:
  void record(const Site& site, const Touch& touch) {
    if (touch.area != Area::global) return;
    if (touch.op == ir::Op::load) return add(bypasses_caches(site) ? Footprint::watch : Footprint::read, site, touch);
    if (touch.op == ir::Op::store) {
      releases_ |= bypasses_caches(site);
      return add(bypasses_caches(site) ? Footprint::atomic : Footprint::write, site, touch);
    }
    add(Footprint::atomic, site, touch);
    if (!site.writes.empty()) add(Footprint::exchange, site, touch);
    const ir::Atomic kind = touch.detail.atomic;
    if (kind == ir::Atomic::function) {
      add(Footprint::float_atomic, site, touch);
    } else if (kind != ir::Atomic::add && kind != ir::Atomic::swap && kind != ir::Atomic::compare_swap) {
      add(Footprint::integer_atomic, site, touch);
    }
  }

  void add(Footprint::Use use, const Site& site, Touch touch) {
    // Compilers widen scalar loads, so of the second half only the first word is surely wanted.
    if (touch.detail.scalar && touch.bytes > 8) touch.extent.end -= touch.bytes / 2 - 4;
    touch.for_each_line([&](u64 address, u64 bytes) {
      Page& page = pages_[use].at(address, [](u64) { return Page{}; });
      page.add(address % machine::kPageBytes / kLineBytes, bytes, static_cast<u32>(site.instruction.address));
    });
  }

  Context& context_;
  std::array<PageMap<Page>, Footprint::uses> pages_;
  std::vector<const Site*> sites_;
  std::set<u64> store_waits_;  // their addresses
  bool releases_ = false;
};

}  // namespace

std::unique_ptr<Check> record_footprint(Context& context) { return std::make_unique<FootprintRecorder>(context); }

}  // namespace lanewise::check
