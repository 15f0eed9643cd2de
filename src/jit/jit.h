#pragma once

#include <memory>
#include <string>

#include "ir/fuse.h"
#include "jit/host.h"
#include "machine/code.h"
#include "machine/core.h"

namespace lanewise::jit {

class Backend;
struct Region;

/// A guess at how a vector register grows from its first lane: by a step for each bit of a lane's number. A step that
/// is left open is not constant.
using Shape = std::vector<std::optional<u32>>;
using Shapes = std::map<u32, Shape>;  // by register

/// What the compiled code may assume, or should expect, of a kernel's launches.
struct Assumptions {
  u64 entry = 0;
  bool registers_outlive_waves = false;  // someone reads them after `s_endpgm`
  u32 id_run = 0;  // a power of two: so many neighbouring lanes have consecutive x ids, and the same y and z
  bool counts_executions = false;
  ir::KnownScalars initial;  // in every wave, at the entry
  Shapes id_shapes;

  bool operator==(const Assumptions&) const = default;
};

/// Turns IR into host code. It starts LLVM only when there is something to compile.
class Compiler {
 public:
  /// Throws InputError if there is no such CPU, or if this host cannot run its code.
  Compiler(const std::string& host_cpu, bool disk_cache);
  ~Compiler();

  /// With `only_cached`, null unless the disk cache has it.
  std::unique_ptr<Region> compile(machine::Code& code, const Assumptions& assumptions, u64 pc, u32 mode,
                                  bool only_cached);

 private:
  std::optional<Host> host_;
  bool disk_cache_;
  std::mutex mutex_;
  std::unique_ptr<Backend> backend_;
};

/// A kernel's compiled regions. Threads may share it.
class Jit {
 public:
  /// Waves of one workgroup that all stand at the same entry. Compiled code runs them in turn, and passes barriers by
  /// itself, for as long as all stop at the same place.
  struct Team {
    machine::Wave *first, *end;
    machine::Wave* last = nullptr;  // out: the wave whose stop is returned. Those after it have not had their turn
    bool others_ended = false;      // out: those before it have ended, rather than reached a barrier
  };

  using Function = machine::Stop (*)(Team*, machine::Core*, const Region*, u32 entry, machine::Wave*);

  struct Entry {
    Function function;
    const Region* region;
    u32 number;

    /// Runs until the wave stops, yields, or leaves the region.
    machine::Stop run(machine::Wave& wave, machine::Core& core) const {
      Team nobody{nullptr, nullptr};
      return function(&nobody, &core, region, number, &wave);
    }
    machine::Stop run(Team& team, machine::Core& core) const {
      return function(&team, &core, region, number, team.first);
    }
  };

  Jit(Compiler& compiler, machine::Code& code, const Assumptions& assumptions);
  ~Jit();

  /// Code that can be entered at `pc`. If it has to be compiled first, the time is added to `seconds`.
  const Entry& entry(u64 pc, u32 mode, std::atomic<double>& seconds) {
    return entries_.get(pc, mode, [&] { return *find(pc, mode, false, seconds); });
  }
  /// Whether such code can be had without compiling.
  bool is_at_hand(u64 pc, u32 mode, std::atomic<double>& seconds) { return find(pc, mode, true, seconds) != nullptr; }

 private:
  const Entry* find(u64 pc, u32 mode, bool only_cached, std::atomic<double>& seconds);

  Compiler& compiler_;
  machine::Code& code_;
  Assumptions assumptions_;
  machine::CodeCache<Entry> entries_;
  std::mutex mutex_;
  std::map<std::pair<u64, u32>, Entry> compiled_;
  std::vector<std::unique_ptr<Region>> regions_;
};

}  // namespace lanewise::jit
