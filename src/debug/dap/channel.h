#pragma once

#include <optional>
#include <string>

#include "base/files.h"
#include "report/json.h"

namespace lanewise::debug::dap {

using report::Json;

/// The setting that holds Host::address.
inline constexpr std::string_view kChannelSetting = "dap-channel";

/// The Debug Adapter Protocol's messages. lanewise and then a program's process take turns on one stream, so nothing
/// is read ahead, and what they must agree on is kept in a file.
class Channel {
 public:
  /// What the conversation has settled so far.
  struct State {
    u64 sent = 0, output_forwarded = 0;
    bool launched = false, stop_on_entry = false, stop_at_end = false, disconnected = false;
    bool lines_from_zero = false, columns_from_zero = false;
  };

  /// Throws InputError.
  explicit Channel(std::string_view address);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  State& state() { return *state_; }

  /// The next request, or nothing once the client has gone. What is not a request is reported, and skipped.
  std::optional<Json> receive();
  bool has_input() const;
  void respond(const Json& request, Json body = {});
  void refuse(const Json& request, std::string_view why);
  void event(std::string_view name, Json body = {});
  void output(std::string_view category, std::string_view text);
  /// What lanewise and the program have printed since the last call.
  void forward_output();

  /// Answers `initialize`, `launch` or `attach`, and notes what they ask for. False for any other request.
  bool greet(const Json& request);

 private:
  std::optional<std::string> read_bytes(std::size_t size) const;
  void send(Json message);

  int in_ = -1, out_ = -1, printed_ = -1;
  State* state_ = nullptr;
};

/// While it lives, standard input and output are the protocol's alone: what anyone prints is kept for `output` events.
class Host {
 public:
  Host();
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host();

  /// For a Channel, in this process or in a child.
  std::string address() const;

  /// Where the command line names no work: serves the client until its `launch`, and gives that request's `program`
  /// and `args` as a command line, in its `cwd`. Nothing if the client goes first.
  std::optional<std::vector<std::string>> await_launch() const;
  /// Says that the work is over, and answers the client until it goes.
  void finish(std::string_view report, int status) const;

 private:
  Spool state_, printed_;
  int in_, out_, error_;
};

}  // namespace lanewise::debug::dap
