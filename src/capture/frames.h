#pragma once

#include <memory>
#include <span>
#include <string>

#include "base/files.h"

struct ZSTD_DCtx_s;

// Zstandard frames with checksums. An InputError here gives only the cause.
namespace lanewise::capture {

/// Compresses the pieces as one frame.
void write_frame(const Pieces& pieces, const Sink& sink);

/// Takes the first frame off `rest`, without decompressing it.
std::string_view take_frame(std::string_view& rest);

/// All of a frame, which `what` names, and which must hold at most `limit` bytes.
std::string read_frame(std::string_view frame, u64 limit, std::string_view what);

/// Decompresses no more of a frame than it is asked for.
class FrameReader {
 public:
  explicit FrameReader(std::string_view frame);

  /// Fills `into`, but for the end of the frame, whose checksum is then checked. Returns how much it read.
  u64 read(std::span<std::byte> into);

 private:
  std::shared_ptr<ZSTD_DCtx_s> context_;
  std::string_view rest_;
  bool ended_ = false;
};

}  // namespace lanewise::capture
