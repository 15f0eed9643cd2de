#pragma once

#include <optional>
#include <string>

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

}  // namespace lanewise::debug::dap
