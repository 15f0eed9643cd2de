#pragma once

#include <string>
#include <vector>

#include "profile/profile.h"

namespace lanewise::profile {

/// The parts of a card that can hold a launch back.
enum class Part : u8 {
  valu,
  matrix,
  salu,
  lds,
  cache,
  dram,
  dispatch,
  results,
  scalar_cache,
  barrier,
  branch,
  fetch,
  nop
};

struct Load {
  Part part;
  std::string name;  // "Vector ALU"
  double share;      // of the launch for which it was busy
};

/// How busy each part was, busiest first. A compute unit's own parts count only while it has a wave.
std::vector<Load> loads(const Profile& profile);

/// The part that sets a launch's time: one that is nearly always busy or, failing that, the one that waves wait for.
struct Limiter {
  Part part;
  bool saturated;
  std::string evidence;
};

Limiter find_limiter(const Profile& profile);

/// The share of the compute units' time in which they have a wave.
double busy_cu_share(const Profile& profile);

}  // namespace lanewise::profile
