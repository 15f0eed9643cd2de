#include "base/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace lanewise {
namespace {

constexpr u64 kMaxOutputBytes = 4 << 20;

/// A file in memory that a child process writes. Unlike a pipe, it need not be drained meanwhile.
class Mailbox {
 public:
  Mailbox() : descriptor_(memfd_create("lanewise", MFD_CLOEXEC)) {
    if (descriptor_ < 0) throw InputError("cannot start a process: {}", std::strerror(errno));
  }
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  bool write(std::string_view text) const {
    for (ssize_t count; !text.empty(); text.remove_prefix(count)) {
      count = ::write(descriptor_, text.data(), text.size());
      if (count < 0) return false;
    }
    return true;
  }

  std::string read(u64 most) const {
    std::string text(std::min<u64>(lseek(descriptor_, 0, SEEK_END), most), '\0');
    text.resize(std::max<ssize_t>(pread(descriptor_, text.data(), text.size(), 0), 0));
    return text;
  }

 private:
  int descriptor_;
};

int wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void lower_limit(int resource, u64 value) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, value);
  setrlimit(resource, &limit);
}

/// The last byte of an isolated call's answer.
enum Outcome : char { returned = 'r', input_error = 'i', unsupported = 'u' };

std::string answer_of(const std::function<std::string()>& work, ProcessLimits limits) noexcept {
  try {
    lower_limit(RLIMIT_CORE, 0);
    lower_limit(RLIMIT_CPU, limits.cpu_seconds);
    if (file_exists("/proc/self/statm")) {
      const u64 pages = parse_unsigned(split(InputFile("/proc/self/statm").read(64), ' ')[0]).value_or(0);
      lower_limit(RLIMIT_AS, pages * getpagesize() + limits.memory_bytes);
    }
    return work() + char{returned};
  } catch (const Unsupported& error) {
    return std::string(error.what()) + char{unsupported};
  } catch (const InputError& error) {
    return std::string(error.what()) + char{input_error};
  } catch (const std::bad_alloc&) {
    std::fputs("out of memory", stderr);
    return {};
  }
}

}  // namespace

std::optional<std::string> find_program(std::string_view name) {
  const auto is_program = [](const std::string& path) {
    struct stat status{};
    return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && access(path.c_str(), X_OK) == 0;
  };
  if (name.find('/') != name.npos)
    return is_program(std::string(name)) ? std::optional<std::string>(name) : std::nullopt;
  const char* search = std::getenv("PATH");
  for (const std::string_view folder : split(search ? search : "/usr/local/bin:/usr/bin:/bin", ':')) {
    if (std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, name); is_program(path)) return path;
  }
  return std::nullopt;
}

ProcessResult run_process(std::span<const std::string> command) {
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  const Mailbox output;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int error = posix_spawnp(&child, command[0].c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error) throw InputError("cannot run {}: {}", command[0], std::strerror(error));
  const int status = wait_for(child);
  return {status, output.read(kMaxOutputBytes)};
}

std::string run_isolated(std::string_view subject, ProcessLimits limits, const std::function<std::string()>& work) {
  const Mailbox result, output;
  const pid_t child = fork();
  if (child < 0) throw InputError("cannot start a process: {}", std::strerror(errno));
  if (child == 0) {
    dup2(output.descriptor(), STDOUT_FILENO);
    dup2(output.descriptor(), STDERR_FILENO);
    _exit(result.write(answer_of(work, limits)) ? 0 : 1);
  }
  const int status = wait_for(child);
  std::string answer = result.read(limits.memory_bytes);
  if (status == 128 + SIGXCPU) throw InputError("{} took over {} seconds, the limit", subject, limits.cpu_seconds);
  if (status != 0 || answer.empty()) {
    const std::string said(trim(output.read(1024)));
    if (said.find("out of memory") != said.npos) {
      throw InputError("{} needed more memory than the limit, {}", subject, format_bytes(limits.memory_bytes));
    }
    throw InputError("{} failed: {}", subject, said.empty() && status > 128 ? strsignal(status - 128) : said);
  }
  const char outcome = answer.back();
  answer.pop_back();
  if (outcome == input_error) throw InputError("{}", answer);
  if (outcome == unsupported) throw Unsupported("{}", answer);
  return answer;
}

}  // namespace lanewise
