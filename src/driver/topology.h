#pragma once

#include <string>

#include "target/gpu.h"

namespace lanewise::driver {

/// KFD names GPUs by an arbitrary id; zero is the CPU.
inline constexpr u32 kFirstGpuId = 1000;
inline constexpr u32 kMostGpus = 64;

/// Writes the tree that Linux shows at /sys/devices/virtual/kfd/kfd/topology: node 0 is the CPU, then come `count`
/// cards, all linked to each other. Throws InputError.
void write_topology(const std::string& folder, const target::Gpu& gpu, u32 count);

/// The AMDGPU_FAMILY_* number that the graphics driver gives this target.
u32 family_id(const target::Target& target);

}  // namespace lanewise::driver
