#include "capture/frames.h"

#include <zstd.h>
#include <zstd_errors.h>

#include "base/error.h"
#include "base/text.h"

namespace lanewise::capture {
namespace {

constexpr u64 kPieceBytes = 128 << 10;

std::size_t checked(std::size_t result) {
  if (!ZSTD_isError(result)) return result;
  switch (ZSTD_getErrorCode(result)) {
    case ZSTD_error_memory_allocation: throw std::bad_alloc();
    case ZSTD_error_srcSize_wrong: throw InputError("it is cut short");
    default: throw InputError("zstd says \"{}\"", ZSTD_getErrorName(result));
  }
}

}  // namespace

void write_frame(const Pieces& pieces, const Sink& sink) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string space(kPieceBytes, '\0');
  const auto compress = [&](std::string_view piece, ZSTD_EndDirective directive) {
    ZSTD_inBuffer in{piece.data(), piece.size(), 0};
    for (bool more = true; more;) {
      ZSTD_outBuffer out{space.data(), space.size(), 0};
      const std::size_t pending = checked(ZSTD_compressStream2(context.get(), &out, &in, directive));
      sink({space.data(), out.pos});
      more = directive == ZSTD_e_end ? pending != 0 : in.pos < in.size;
    }
  };
  pieces([&](std::string_view piece) { compress(piece, ZSTD_e_continue); });
  compress({}, ZSTD_e_end);
}

std::string_view take_frame(std::string_view& rest) {
  const std::string_view frame = rest.substr(0, checked(ZSTD_findFrameCompressedSize(rest.data(), rest.size())));
  rest.remove_prefix(frame.size());
  return frame;
}

FrameReader::FrameReader(std::string_view frame) : context_(ZSTD_createDCtx(), ZSTD_freeDCtx), rest_(frame) {
  if (!context_) throw std::bad_alloc();
}

u64 FrameReader::read(std::span<std::byte> into) {
  ZSTD_outBuffer out{into.data(), into.size(), 0};
  while (!ended_ && out.pos < out.size) {
    ZSTD_inBuffer in{rest_.data(), rest_.size(), 0};
    ended_ = checked(ZSTD_decompressStream(context_.get(), &out, &in)) == 0;
    rest_.remove_prefix(in.pos);
    if (!ended_ && rest_.empty() && out.pos < out.size) throw InputError("it is cut short");
  }
  return out.pos;
}

std::string read_frame(std::string_view frame, u64 limit, std::string_view what) {
  // Measured first, so that a bomb takes no memory.
  std::string content(kPieceBytes, '\0');
  u64 size = 0;
  for (FrameReader reader(frame); const u64 count = reader.read(std::as_writable_bytes(std::span(content)));) {
    size += count;
    if (size > limit) throw InputError("{} is larger than the limit, {}", what, format_bytes(limit));
  }
  content.resize(size);
  FrameReader(frame).read(std::as_writable_bytes(std::span(content)));
  return content;
}

}  // namespace lanewise::capture
