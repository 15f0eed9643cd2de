#include "base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"

namespace lanewise {
namespace {

constexpr u64 kLeastMappedBytes = 16 << 20;
constexpr u64 kChunkBytes = 64 << 10;

[[noreturn]] void fail(std::string_view verb, std::string_view path, int error = errno) {
  throw InputError("cannot {} {}: {}", verb, path, std::strerror(error));
}

/// Returns errno, or zero.
int write_pieces(int descriptor, const Pieces& pieces) {
  int error = 0;
  pieces([&](std::string_view piece) {
    while (!piece.empty() && !error) {
      const ssize_t written = ::write(descriptor, piece.data(), piece.size());
      if (written < 0 && errno != EINTR) error = errno;
      if (written > 0) piece.remove_prefix(written);
    }
  });
  return error;
}

/// Through any symbolic links, so that renaming replaces the file and not the link.
std::string resolve(std::string_view path) {
  std::filesystem::path resolved(path);
  std::error_code error;
  for (int depth = 0; depth < 40 && std::filesystem::is_symlink(resolved, error); ++depth) {
    resolved = resolved.parent_path() / std::filesystem::read_symlink(resolved, error);
  }
  return resolved;
}

/// Fills a file that has no name yet, so that being killed leaves nothing behind. Returns errno, zero, or nothing if
/// the file system cannot do that.
std::optional<int> write_unnamed(const std::string& path, const Pieces& pieces) {
  const int descriptor = open(folder_of(path).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor < 0) return std::nullopt;
  const int error = write_pieces(descriptor, pieces);
  const std::string link = fmt::format("/proc/self/fd/{}", descriptor);
  const bool done = error || linkat(AT_FDCWD, link.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
  close(descriptor);
  return done ? std::optional(error) : std::nullopt;
}

int write_named(const std::string& path, int flags, const Pieces& pieces) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
  if (descriptor < 0) return errno;
  const int error = write_pieces(descriptor, pieces);
  return close(descriptor) != 0 && !error ? errno : error;
}

/// Such as /dev/null, or /dev/stdout even where that leads to a file.
bool is_stream(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 &&
         (!S_ISREG(status.st_mode) || path.starts_with("/dev/std") || path.starts_with("/dev/fd/"));
}

}  // namespace

Bytes Bytes::holding(std::string content) {
  auto owner = std::make_shared<const std::string>(std::move(content));
  return {*owner, owner};
}

InputFile::InputFile(std::string_view path)
    : path_(path == "-" ? "standard input" : path),
      descriptor_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) fail("read", path_);
  struct stat status{};
  if (path != "-" && fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode)) remaining_ = status.st_size;
}

InputFile::~InputFile() { close(descriptor_); }

u64 InputFile::read(std::span<std::byte> into) {
  u64 total = 0;
  while (total < into.size()) {
    const ssize_t count = ::read(descriptor_, into.data() + total, into.size() - total);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail("read", path_);
    if (count > 0) total += count;
  }
  if (remaining_) *remaining_ -= std::min(*remaining_, total);
  return total;
}

std::string InputFile::read(u64 most) {
  std::string content(most, '\0');
  content.resize(read(std::as_writable_bytes(std::span(content))));
  return content;
}

Bytes InputFile::read_all(u64 limit) {
  const auto check_size = [&](u64 size) {
    if (size > limit) throw InputError("{} is larger than the limit for such a file, {}", path_, format_bytes(limit));
  };
  const u64 size = remaining_.value_or(0);
  check_size(size);
  if (size >= kLeastMappedBytes && lseek(descriptor_, 0, SEEK_CUR) == 0) {
    if (void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor_, 0); start != MAP_FAILED) {
      return {{static_cast<const char*>(start), size}, {start, [size](void* mapped) { munmap(mapped, size); }}};
    }
  }
  std::string content = read(size);
  for (std::string chunk; !(chunk = read(kChunkBytes)).empty();) {
    check_size(content.size() + chunk.size());
    content += chunk;
  }
  return Bytes::holding(std::move(content));
}

std::string read_text(std::string_view path, u64 limit) { return decode_text(read_file(path, limit).view); }

void write_file(std::string_view path, const Pieces& pieces) {
  check_writable(path);
  if (is_stream(std::string(path))) {
    if (const int error = write_named(std::string(path), O_APPEND, pieces)) fail("write", path, error);
    return;
  }
  static std::atomic<u32> serial;
  const std::string target = resolve(path);
  const std::string temporary = fmt::format("{}/.lanewise-{}-{}.tmp", folder_of(target), getpid(), serial++);
  const std::optional<int> unnamed = write_unnamed(temporary, pieces);
  int error = unnamed ? *unnamed : write_named(temporary, O_CREAT | O_TRUNC | O_NOFOLLOW, pieces);
  if (struct stat old{}; !error && stat(target.c_str(), &old) == 0) chmod(temporary.c_str(), old.st_mode & 0777);
  if (!error && rename(temporary.c_str(), target.c_str()) != 0) error = errno;
  if (error) {
    unlink(temporary.c_str());
    fail("write", path, error);
  }
}

void write_file(std::string_view path, std::initializer_list<std::string_view> pieces) {
  write_file(path, [&](const Sink& sink) {
    for (const std::string_view piece : pieces) sink(piece);
  });
}

void write_all(int descriptor, std::string_view text, std::string_view name) {
  if (const int error = write_pieces(descriptor, [&](const Sink& sink) { sink(text); })) fail("write", name, error);
}

void check_writable(std::string_view path) {
  const std::string given(path);
  if (given.empty()) throw InputError("cannot write a file with no name");
  if (given == "-") throw InputError("cannot write '-': only --json takes it for standard output; name a file");
  if (struct stat status{}; stat(given.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode)) fail("write", path, EISDIR);
    if (access(given.c_str(), W_OK) != 0) fail("write", path);
  }
  if (!is_stream(given) && access((folder_of(resolve(path)) + "/.").c_str(), W_OK) != 0) fail("write", path);
}

bool file_exists(std::string_view path) { return access(std::string(path).c_str(), F_OK) == 0; }

std::string extension(std::string_view path) { return lower(std::filesystem::path(path).extension().native()); }

std::string folder_of(std::string_view path) {
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  return folder.empty() ? "." : folder.native();
}

TemporaryFolder::TemporaryFolder() {
  const char* root = std::getenv("TMPDIR");
  path_ = fmt::format("{}/lanewise-XXXXXX", root && *root ? root : "/tmp");
  if (!mkdtemp(path_.data())) fail("make a temporary folder in", folder_of(path_));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Spool::Spool() {
  const TemporaryFolder folder;
  descriptor_ = open((folder / "spool").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (descriptor_ < 0) fail("make a file in", folder.path());
}

Spool::~Spool() { close(descriptor_); }

std::string Spool::path() const { return fmt::format("/proc/{}/fd/{}", getpid(), descriptor_); }

void Spool::append(const std::string& path, std::string_view text) {
  const int error = write_named(path, O_APPEND, [&](const Sink& sink) { sink(text); });
  if (error) fail("write", "a temporary file", error);
}

void Spool::read(const Sink& sink) const {
  InputFile file(path());
  for (std::string piece; !(piece = file.read(1 << 16)).empty();) sink(piece);
}

}  // namespace lanewise
