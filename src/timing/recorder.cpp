#include "timing/recorder.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "base/text.h"

namespace lanewise::timing {
namespace {

constexpr u64 kMaxWords = u64{1} << 29;
/// In instructions. Only vector loads are worth a long wait: a late store nearly always goes to the workgroup's own
/// data, and a late scalar load to the arguments.
constexpr u64 kLongestProbe = 2000, kShortProbe = 100;
constexpr u32 kMaxSectors = 255;
// For the plan, in timed instructions: one that is only probed, a request to a cache, and a follower's repeat of it.
constexpr double kProbeCost = 0.4, kSectorCost = 0.5, kFollowedSectorCost = 0.1;
/// Where every wave's scratch is taken to lie. No allocation can.
constexpr u64 kScratchAddress = ir::kPrivateAperture;

bool is_in(u64 address, u64 aperture) { return address >> 32 == aperture >> 32; }

bool leaves_the_line(ir::Exit::Kind kind) {
  using enum ir::Exit::Kind;
  return kind == branch || kind == jump || kind == call || kind == trap;
}

}  // namespace

Recorder::Recorder(const Card& card, const Shape& shape, const machine::Memory& memory, bool exact)
    : card_(card), shape_(shape), exact_(exact), plan_(card, shape), addresses_(memory) {}

void Recorder::on_workgroup_start(const machine::Workgroup& workgroup) {
  latest_started_ = workgroup.number;
  Running& group = running_[&workgroup];
  group = {.record = {.number = workgroup.number},
           .timed = plan_.role(workgroup.number) == Plan::Role::timed,
           .weight = 1 / plan_.timed_share(),
           .cursors = std::vector<Cursor>(workgroup.waves.size())};
  if (group.timed) group.record.waves.resize(workgroup.waves.size());
}

void Recorder::on_workgroup_end(const machine::Workgroup& workgroup) {
  Running& group = running_[&workgroup];
  if (group.timed) {
    for (u32 i = 0; i < group.cursors.size(); ++i) group.record.waves[i].instructions = group.cursors[i].instructions;
    seen_workgroups_ += group.weight;
    seen_instructions_ += group.weight * static_cast<double>(group.record.instructions());
    seen_sectors_ += group.weight * static_cast<double>(group.sectors);
  }
  done_.emplace_hint(done_.end(), workgroup.number, std::move(group.record));
  if (exact_ || !group.timed) return;
  const double instructions = seen_instructions_ / seen_workgroups_, sectors = seen_sectors_ / seen_workgroups_;
  const double own = static_cast<double>(done_[workgroup.number].instructions());
  if (own > 2 * instructions || 2 * own < instructions) plan_.note_uneven(latest_started_);
  const double probe = std::min(static_cast<double>(probe_length_), instructions / shape_.waves);
  if (plan_.fit(instructions + kSectorCost * sectors, kProbeCost * probe + kFollowedSectorCost * sectors))
    drop_unplanned();
}

void Recorder::drop_unplanned() {
  std::erase_if(done_, [&](const auto& entry) { return plan_.role(entry.first) == Plan::Role::skipped; });
  for (auto& [number, record] : done_) {
    if (plan_.role(number) == Plan::Role::timed) continue;
    for (const WaveRecord& wave : record.waves) words_ -= wave.path.size() + wave.accesses.size();
    record.waves.clear();
  }
}

Recorder::Running& Recorder::running(const machine::Wave& wave) {
  if (wave.workgroup != latest_) latest_running_ = &running_[latest_ = wave.workgroup];
  return *latest_running_;
}

bool Recorder::watches(const machine::Wave& wave) {
  const Running& group = running(wave);
  return !overflowed_ && (group.timed || (wave.index == 0 && group.cursors[0].instructions < probe_length_));
}

void Recorder::append(std::vector<u32>& words, u32 word) {
  overflowed_ |= ++words_ > kMaxWords;
  words.push_back(word);
}

u32 Recorder::op_at(const machine::Step& step) {
  const u64 address = step.instruction.address;
  const auto [place, is_new] = ops_by_address_.try_emplace(address, recording_.ops.size());
  if (!is_new) return place->second;

  Op& op = recording_.ops.emplace_back(Op{costs_of(step.instruction, step.program, card_.target, card_.timing)});
  Site& site = sites_.emplace_back(Site{.address = address});
  recording_.instructions.push_back({.instruction = step.instruction, .unit = op.unit});
  op.jumps = leaves_the_line(step.program.exit.kind);
  op.sets_halves = card_.target.is_rdna() && shape_.lanes == 64 &&
                   std::ranges::any_of(op.writes, [](u32 number) { return number / 2 == ir::sreg::exec / 2; });
  op.code = addresses_.find(address).touch(address & ~u64{card_.timing.fetch_bytes - 1});
  for (ir::Id id = 0; id < step.program.nodes.size(); ++id) {
    const ir::Node& node = step.program[id];
    if (!ir::is_memory(node.op) || (step.program.access(node).space == ir::Space::lds) != (op.unit == Unit::lds))
      continue;
    site.accesses.push_back(id);
    if (node.op != ir::Op::load) op.request = node.op == ir::Op::store ? Request::write : Request::atomic;
  }
  if (op.unit == Unit::scalar_memory || op.unit == Unit::vector_memory) op.memory_index = recording_.memory_ops++;
  for (std::vector<u16>* list : {&op.reads, &op.writes}) {
    for (u16& number : *list) {
      if (register_places_[number] == 0) {
        recording_.registers.push_back(number);
        register_places_[number] = recording_.registers.size();
      }
      number = register_places_[number] - 1;
    }
  }
  return place->second;
}

u32 Recorder::follow(const machine::Step& step, u32 previous) {
  if (previous == kNoOp) return op_at(step);
  for (const u32 known : {recording_.ops[previous].next, sites_[previous].last_target}) {
    if (known != kNoOp && sites_[known].address == step.instruction.address) return known;
  }
  const u32 op = op_at(step);
  const bool falls_through = recording_.instructions[previous].instruction.next() == step.instruction.address;
  (falls_through || !recording_.ops[previous].jumps ? recording_.ops[previous].next : sites_[previous].last_target) =
      op;
  return op;
}

void Recorder::on_step(const machine::Step& step) {
  Running& group = running(step.wave);
  Cursor& cursor = group.cursors[step.wave.index];
  if (overflowed_ || (!group.timed && cursor.instructions >= probe_length_)) {
    cursor.instructions = kLongestProbe;  // it has missed a step, so it must not resume if probes grow
    return;
  }
  const u32 previous = cursor.op, index = cursor.op = follow(step, previous);
  const Op& op = recording_.ops[index];
  ++cursor.instructions;
  if (group.timed) {
    std::vector<u32>& path = group.record.waves[step.wave.index].path;
    const LaneMask exec = step.wave.registers.exec();
    if (previous == kNoOp || recording_.ops[previous].sets_halves)
      append(path, exec >> 32 != 0 && static_cast<u32>(exec) != 0 ? 2 : 1);
    if (previous == kNoOp || recording_.ops[previous].jumps) append(path, index);
    sites_[index].executions += group.weight;
    recording_.instructions[index].active_lanes += group.weight * std::popcount(exec);
    if (op.unit == Unit::lds) record_lds(step, index, group);
  }
  if (op.memory_index != kNoOp) record_access(step, index, group);
}

void Recorder::read_addresses(const machine::Step& step, const ir::Node& node, LaneAddresses& access) {
  const ir::Access& constant = step.program.access(node);
  const machine::Wave& wave = step.wave;
  access.lanes = constant.scalar ? 1 : shape_.lanes;
  access.bytes = constant.bytes;
  access.mask = constant.scalar ? 1 : step.mask(node.args[1]);
  if (step.program[node.args[0]].varying) {
    const bool wide = constant.has_wide_address();
    const u32 *low = step.row(node.args[0], 0), *high = wide ? step.row(node.args[0], 1) : low;
    for (u32 lane = 0; lane < access.lanes; ++lane)
      access.address[lane] = ((u64{high[lane]} << 32 | low[lane]) + constant.offset) & low_bits(wide ? 64 : 32);
  } else {
    std::fill_n(access.address.begin(), access.lanes, step.address(node, 0));
  }
  if (constant.space == ir::Space::lds || (constant.space == ir::Space::global && wave.scratch_bytes == 0)) return;

  // The host reuses one workgroup's scratch for the next, but on a card each resident wave has its own.
  const u64 wave_bytes = u64{wave.scratch_bytes} * shape_.lanes, places = u64{card_.processors} * shape_.resident;
  if (!scratch_ && wave_bytes != 0) scratch_ = &addresses_.add(kScratchAddress, places * shape_.waves * wave_bytes);
  const u64 own = kScratchAddress + (wave.workgroup->number % places * shape_.waves + wave.index) * wave_bytes;
  for (u32 lane = 0; lane < access.lanes; ++lane) {
    u64& address = access.address[lane];
    if (constant.space == ir::Space::flat && is_in(address, ir::kSharedAperture)) {
      access.mask &= ~(u64{1} << lane);
    } else if (constant.space == ir::Space::scratch || is_in(address, ir::kPrivateAperture)) {
      address = own + (u64{static_cast<u32>(address) / 4} * shape_.lanes + lane) * 4;
      access.bytes = std::min(access.bytes, 4u);  // a lane's words are a row apart
    } else if (address - wave.scratch_address < wave_bytes) {
      address += own - wave.scratch_address;
    }
  }
}

void Recorder::record_lds(const machine::Step& step, u32 index, Running& group) {
  const Request request = recording_.ops[index].request;
  InstructionTiming& sums = recording_.instructions[index];
  u32 cycles = 0, words = 1;
  for (const ir::Id id : sites_[index].accesses) {
    LaneAddresses access;
    read_addresses(step, step.program[id], access);
    const LdsCost cost = lds_cost(access, request == Request::atomic, card_.timing.lds_banks);
    cycles += cost.cycles;
    words += request == Request::read ? 0 : divide_up(access.bytes, 4);
    sums.bank_conflicts += group.weight * cost.conflicts;
    sums.bytes += group.weight * access.bytes * std::popcount(access.mask);
  }
  // Addresses and data reach the LDS at 32 words a cycle.
  append(group.record.waves[step.wave.index].path, std::max(cycles, words * shape_.lanes / 32));
}

void Recorder::add_sectors(const LaneAddresses& access, u32 index, u32 unit_bytes) {
  AddressMap::Range*& range = sites_[index].range;
  u64 latest = ~u64{0};
  const auto add = [&](u64 address) {
    if (address == latest) return;
    latest = address;
    if (!range || !range->holds(address)) range = &addresses_.find(address);
    const Sector sector = range->touch(address);
    u8& place = sector_places_[sector % sector_places_.size()];
    if (place < sectors_.size() && sectors_[place] == sector) return;
    const bool collides = place < sectors_.size() && (sectors_[place] ^ sector) % sector_places_.size() == 0;
    if (sectors_.size() == kMaxSectors || (collides && std::ranges::find(sectors_, sector) != sectors_.end())) return;
    place = sectors_.size();
    sectors_.push_back(sector);
  };
  for (LaneMask mask = access.mask; mask != 0; mask &= mask - 1) {
    const u64 address = access.address[std::countr_zero(mask)];
    add(address & ~u64{unit_bytes - 1});
    add((address + access.bytes - 1) & ~u64{unit_bytes - 1});
  }
}

void Recorder::record_access(const machine::Step& step, u32 index, Running& group) {
  Op& op = recording_.ops[index];
  const bool is_first = step.wave.index == 0 && (index >= group.has_first.size() || !group.has_first[index]);
  if (!group.timed && !is_first) return;

  const bool scalar = op.unit == Unit::scalar_memory;
  const u32 unit_bytes = scalar || op.request != Request::read ? kSectorBytes : card_.timing.line_bytes;
  sectors_.clear();
  // An instruction may make several accesses, as a buffer load does for each word that it checks.
  LaneAddresses whole, part;
  u32 rows = 1;
  for (const ir::Id id : sites_[index].accesses) {
    const bool is_head = whole.mask == 0;
    LaneAddresses& access = is_head ? whole : part;
    read_addresses(step, step.program[id], access);
    add_sectors(access, index, unit_bytes);
    const u32 lane = std::countr_zero(whole.mask) % ir::kMaxLanes;
    if (!is_head && part.address[lane] == whole.address[lane] + whole.bytes && whole.bytes + part.bytes <= 16) {
      whole.bytes += part.bytes;
    } else if (!is_head) {
      ++rows;
    }
    for (u32 word = 1; 4 * word < step.program.access(step.program[id]).bytes && access.bytes == 4; ++word, ++rows) {
      for (u64& address : std::span(access.address).first(access.lanes)) address += 4 * shape_.lanes;
      add_sectors(access, index, unit_bytes);
    }
  }

  if (!sectors_.empty() && op.region.size == 0) op.region = sites_[index].range->region;
  if (!sectors_.empty() && is_first && !exact_) {
    group.has_first.resize(recording_.ops.size());
    group.has_first[index] = true;
    group.record.firsts.push_back({index, sectors_[0]});
    const u64 depth = group.cursors[0].instructions;
    if (group.timed && depth <= (op.request == Request::read && !scalar ? kLongestProbe : kShortProbe))
      probe_length_ = std::max(probe_length_, depth);
  }
  if (!group.timed) return;

  const u32 active = std::popcount(whole.mask);
  const Spread lanes = spread(whole);
  const AccessHeader header{.op = index,
                            .cycles = static_cast<u16>(scalar ? 1 : rows * vector_cache_cycles(whole, card_.target)),
                            .sectors = static_cast<u8>(sectors_.size()),
                            .depth = static_cast<u8>(lanes.deepest)};
  std::vector<u32>& words = group.record.waves[step.wave.index].accesses;
  for (const u32 word : std::bit_cast<std::array<u32, kHeaderWords>>(header)) append(words, word);
  for (const Sector sector : sectors_) append(words, sector);
  group.sectors += sectors_.size();

  InstructionTiming& sums = recording_.instructions[index];
  sums.bytes += group.weight * rows * whole.bytes * active;
  sums.lines += group.weight * static_cast<double>(sectors_.size());
  sums.ideal_lines += group.weight * static_cast<double>(divide_up(rows * whole.bytes * lanes.distinct, unit_bytes));
}

Recording Recorder::finish() {
  if (overflowed_) {
    throw Unsupported("the launch is too long to time: its record passed {}{}", format_bytes(kMaxWords * sizeof(u32)),
                      exact_ ? "; leave out --exact" : "");
  }
  drop_unplanned();
  std::unordered_map<u64, std::vector<const WorkgroupRecord*>> followers;
  for (auto& [number, record] : done_) {
    record.position = plan_.position(number);
    if (record.waves.empty())
      followers[plan_.leader(number)].push_back(&recording_.untimed.emplace_back(std::move(record)));
    else
      recording_.timed.push_back(std::move(record));
  }
  for (WorkgroupRecord& record : recording_.timed) {
    if (const auto found = followers.find(record.number); found != followers.end())
      record.followers = std::move(found->second);
  }
  for (u32 i = 0; i < sites_.size(); ++i) {
    InstructionTiming& sums = recording_.instructions[i];
    for (double* sum : {&sums.active_lanes, &sums.bytes, &sums.lines, &sums.ideal_lines, &sums.bank_conflicts})
      *sum /= std::max(sites_[i].executions, 1.0);
  }
  recording_.processors = plan_.slice();
  recording_.sectors = addresses_.sectors();
  recording_.extent = addresses_.extent();
  return std::move(recording_);
}

}  // namespace lanewise::timing
