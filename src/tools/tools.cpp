#include "tools/tools.h"

#include <map>

#include "check/tool.h"
#include "debug/tool.h"
#include "profile/tool.h"
#include "trace/tool.h"

namespace lanewise::tools {

std::unique_ptr<launch::Tool> make_tool(std::string_view command, const Settings& settings) {
  using Factory = std::unique_ptr<launch::Tool> (*)(const Settings&);
  const std::map<std::string_view, Factory> factories = {
      {"run", nullptr},
      {"profile", profile::make_tool},
      {"check", check::make_tool},
      {"trace", trace::make_tool},
      {"debug", debug::make_tool},
  };
  const auto found = factories.find(command);
  return found != factories.end() && found->second ? found->second(settings) : nullptr;
}

}  // namespace lanewise::tools
