#include "api/options.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace lanewise::api {

Settings parse_options(const char* const* options, std::string_view known) {
  const std::vector<std::string_view> forms = split(known, ' ');
  Settings settings;
  for (; options && *options; ++options) {
    const std::string_view word = *options;
    const bool is_long = word.starts_with("--");
    const std::string name(word.substr(0, is_long ? word.find('=') : 2));
    const bool has_value = word.size() > name.size();
    if (std::ranges::count(forms, name + "=")) {
      const bool value_follows =
          options[1] && (name == "--compiler-flag" || !std::string_view(options[1]).starts_with("--"));
      if (!has_value && !value_follows) throw InputError("{} needs a value", name);
      settings.add(name, std::string(has_value ? word.substr(name.size() + is_long) : *++options));
    } else if (std::ranges::count(forms, name)) {
      if (has_value) throw InputError("{} takes no value", name);
      settings.add(name, "");
    } else {
      std::vector<std::string> names;
      names.reserve(forms.size());
      for (const std::string_view form : forms) names.emplace_back(form.substr(0, form.find('=')));
      throw InputError("'{}' is not an option here{}; they are {}", word, suggestion(name, names), join(names));
    }
  }
  return settings;
}

}  // namespace lanewise::api
