#include "debug/line_reader.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <histedit.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/files.h"
#include "base/text.h"

namespace lanewise::debug {
namespace {

constexpr int kLinesRemembered = 1000;
constexpr std::size_t kLongestLine = 1 << 16;

/// libedit is loaded when a terminal needs it. Linked, it would slow every start, and bring its own readline into
/// programs, such as Python, that have another.
void* library() {
  static void* const handle = dlopen("libedit.so.2", RTLD_NOW | RTLD_LOCAL);
  return handle;
}
#define LIBEDIT(function) reinterpret_cast<decltype(&(function))>(dlsym(library(), #function))

}  // namespace

class LineReader::Editor {
 public:
  Editor(int in, int out, std::string prompt, std::vector<std::string> words)
      : prompt_(std::move(prompt)),
        words_(std::move(words)),
        in_(fdopen(fcntl(in, F_DUPFD_CLOEXEC, 0), "r")),
        out_(fdopen(fcntl(out, F_DUPFD_CLOEXEC, 0), "w")),
        line_(LIBEDIT(el_init)("lanewise", in_, out_, out_)),
        history_(LIBEDIT(history_init)()) {
    HistEvent event;
    LIBEDIT(history)(history_, &event, H_SETSIZE, kLinesRemembered);
    LIBEDIT(history)(history_, &event, H_SETUNIQUE, 1);
    const auto set = LIBEDIT(el_set);
    set(line_, EL_CLIENTDATA, this);
    set(line_, EL_EDITOR, "emacs");
    set(line_, EL_HIST, LIBEDIT(history), history_);
    set(line_, EL_PROMPT, +[](EditLine* line) { return of(line).prompt_.data(); });
    set(line_, EL_ADDFN, "complete", "Complete a command", +[](EditLine* line, int) { return of(line).complete(); });
    set(line_, EL_BIND, "^I", "complete", nullptr);
    set(line_, EL_BIND, "^R", "em-inc-search-prev", nullptr);
    set(line_, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
    set(line_, EL_BIND, "\\e[3~", "ed-delete-next-char", nullptr);
    LIBEDIT(el_source)(line_, nullptr);
  }
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;
  ~Editor() {
    LIBEDIT(el_end)(line_);
    LIBEDIT(history_end)(history_);
    std::fclose(in_);
    std::fclose(out_);
  }

  std::optional<std::string> read() {
    int size = 0;
    const char* text = LIBEDIT(el_gets)(line_, &size);
    if (!text || size <= 0) return std::nullopt;
    std::string line(trim(text));
    if (HistEvent event; !line.empty()) LIBEDIT(history)(history_, &event, H_ENTER, line.c_str());
    return line;
  }

 private:
  static Editor& of(EditLine* line) {
    void* editor = nullptr;
    LIBEDIT(el_get)(line, EL_CLIENTDATA, &editor);
    return *static_cast<Editor*>(editor);
  }

  /// As far as the words that fit agree.
  unsigned char complete() {
    const LineInfo* info = LIBEDIT(el_line)(line_);
    const std::string_view typed(info->buffer, info->cursor);
    std::optional<std::string> common;
    for (const std::string& word : words_) {
      if (!word.starts_with(typed)) continue;
      const std::string whole = word + " ";
      common = common ? std::string(whole.begin(), std::ranges::mismatch(whole, *common).in1) : whole;
    }
    if (!common || common->size() == typed.size()) return CC_ERROR;
    LIBEDIT(el_insertstr)(line_, common->c_str() + typed.size());
    return CC_REFRESH;
  }

  std::string prompt_;
  std::vector<std::string> words_;
  std::FILE *in_, *out_;
  EditLine* line_;
  ::History* history_;
};

LineReader::LineReader(int in, int out, std::string prompt, std::vector<std::string> words)
    : in_(in), out_(out), is_terminal_(isatty(in)), prompt_(std::move(prompt)) {
  if (is_terminal_ && isatty(out) && library()) editor_ = std::make_unique<Editor>(in, out, prompt_, std::move(words));
}

LineReader::~LineReader() = default;

std::optional<std::string> LineReader::read() {
  if (editor_) return editor_->read();
  if (is_terminal_) write_all(out_, prompt_, "the prompt");
  std::string line;
  for (char c = 0; c != '\n';) {
    if (::read(in_, &c, 1) != 1) {
      if (line.empty()) return std::nullopt;
      break;
    }
    if (line.size() < kLongestLine) line += c;
  }
  line = trim(line);
  if (!is_terminal_ && !line.empty()) write_all(out_, printable(prompt_ + line + "\n"), "the output");
  return line;
}

}  // namespace lanewise::debug
