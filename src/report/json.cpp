#include "report/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace lanewise::report {
namespace {

using Library = nlohmann::ordered_json;

constexpr std::size_t kMaxDepth = 200, kMaxKeys = 4096;
constexpr std::size_t kLineWidth = 100;

/// Names come from files, so they may not be UTF-8.
std::string scalar_text(const Library& value) { return value.dump(-1, ' ', false, Library::error_handler_t::replace); }

/// Takes the library's events, so that the limits hold before anything is built: copying a value recurses, and finding
/// a key is linear.
class Builder final : public Library::json_sax_t {
 public:
  explicit Builder(std::string_view origin) : origin_(origin) {}

  Json take() { return std::move(whole_); }

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(i64 value) override { return add(value); }
  bool number_unsigned(u64 value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return add({}); }
  bool start_array(std::size_t /*size*/) override { return open(Json::Array{}); }
  bool start_object(std::size_t /*size*/) override { return open(Json::Object{}); }
  bool end_array() override { return close(); }
  bool end_object() override { return close(); }

  bool key(std::string& name) override {
    if (open_.back().value.entries().size() == kMaxKeys)
      throw InputError("{} has an object with more than {} keys", origin_, kMaxKeys);
    open_.back().next_key = std::move(name);
    return true;
  }

  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Library::exception& error) override {
    const std::string_view cause = error.what();
    throw InputError("{} is not JSON: {}", origin_, cause.substr(cause.find("] ") + 2));
  }

 private:
  struct Level {
    Json value;
    std::string next_key;
  };

  bool open(Json empty) {
    if (open_.size() == kMaxDepth) throw InputError("{} is nested more than {} deep", origin_, kMaxDepth);
    open_.push_back({std::move(empty)});
    return true;
  }

  bool close() {
    Json done = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(done));
  }

  bool add(Json value) {
    if (open_.empty()) {
      whole_ = std::move(value);
    } else if (Level& level = open_.back(); level.value.is_array()) {
      level.value.push(std::move(value));
    } else {
      level.value[level.next_key] = std::move(value);
    }
    return true;
  }

  std::string_view origin_;
  std::vector<Level> open_;
  Json whole_;
};

bool is_plain(const Json& value) { return !value.is_array() && !value.is_object(); }
bool is_plain_list(const Json& value) {
  return value.is_array() ? std::ranges::all_of(value.items(), is_plain) : !value.is_object();
}

}  // namespace

Json::Json(const Json& other)
    : value_(std::visit([](const auto& value) { return decltype(value_)(value); }, other.value_)) {}

Json Json::parse(std::string_view text, std::string_view origin) {
  Builder builder(origin);
  Library::sax_parse(text, &builder);
  return builder.take();
}

Json& Json::operator[](std::string_view key) {
  if (!is_object()) value_ = Object{};
  auto& entries = std::get<Object>(value_);
  const auto found = std::ranges::find(entries, key, &Object::value_type::first);
  return found != entries.end() ? found->second : entries.emplace_back(key, Json()).second;
}

void Json::push(Json item) {
  if (!is_array()) value_ = Array{};
  std::get<Array>(value_).push_back(std::move(item));
}

template <class T>
const T& Json::as(std::string_view wanted) const {
  if (const T* value = std::get_if<T>(&value_)) return *value;
  throw JsonError("expected {}, not {:.40}", wanted, is_plain(*this) ? dump() : "a list or an object");
}

const Json* Json::lookup(std::string_view key) const {
  if (!is_object()) return nullptr;
  const auto found = std::ranges::find(entries(), key, &Object::value_type::first);
  return found == entries().end() ? nullptr : &found->second;
}

const Json& Json::at(std::string_view key) const {
  if (const Json* value = lookup(key)) return *value;
  throw JsonError("\"{}\" is missing", key);
}

const Json& Json::find(std::string_view key) const {
  static const Json null;
  const Json* value = lookup(key);
  return value ? *value : null;
}

bool Json::is_number() const {
  return std::holds_alternative<u64>(value_) || std::holds_alternative<i64>(value_) ||
         std::holds_alternative<double>(value_);
}

u64 Json::number() const {
  if (const auto* value = std::get_if<i64>(&value_)) return *value;
  if (const auto* value = std::get_if<double>(&value_); value && *value >= 0 && *value < 0x1p64)
    return static_cast<u64>(*value);
  if (const std::optional<u64> value = is_text() ? parse_unsigned(text()) : std::nullopt) return *value;
  return as<u64>("a whole number");
}

double Json::real() const {
  if (const auto* value = std::get_if<u64>(&value_)) return static_cast<double>(*value);
  if (const auto* value = std::get_if<i64>(&value_)) return static_cast<double>(*value);
  return as<double>("a number");
}

bool Json::boolean() const { return as<bool>("true or false"); }
std::string Json::text() const { return as<std::string>("a string"); }
std::span<const Json> Json::items() const { return is_null() ? std::span<const Json>() : as<Array>("a list"); }

std::span<const Json::Object::value_type> Json::entries() const {
  return is_null() ? std::span<const Object::value_type>() : as<Object>("an object");
}

Dim3 Json::dim3() const {
  const std::span<const Json> sizes = items();
  if (sizes.size() != 3) throw JsonError("expected three numbers, not {}", sizes.size());
  return {u32(sizes[0].number()), u32(sizes[1].number()), u32(sizes[2].number())};
}

void Json::write(std::string& out) const {
  if (is_array()) {
    out += '[';
    for (const Json& item : items()) {
      if (&item != items().data()) out += ", ";
      item.write(out);
    }
    out += ']';
  } else if (is_object()) {
    out += '{';
    for (const auto& entry : entries()) {
      if (&entry != entries().data()) out += ", ";
      out += scalar_text(entry.first) + ": ";
      entry.second.write(out);
    }
    out += '}';
  } else if (const auto* value = std::get_if<i64>(&value_)) {
    out += std::to_string(*value);
  } else if (std::holds_alternative<u64>(value_)) {
    out += std::to_string(number());
  } else if (std::holds_alternative<bool>(value_)) {
    out += boolean() ? "true" : "false";
  } else {
    out += is_null() ? "null" : scalar_text(is_text() ? Library(text()) : Library(real()));
  }
}

void Json::write_indented(std::string& out, u32 depth) const {
  if (is_plain_list(*this)) return write(out);
  if (is_object() && std::ranges::all_of(entries(), is_plain_list, &Object::value_type::second)) {
    if (dump().size() <= kLineWidth) return write(out);
  }
  const std::string indent = "\n" + std::string(std::size_t{2} * depth, ' ');
  const auto write_line = [&](const std::string& label, const Json& value) {
    out.append(indent).append("  ").append(label);
    value.write_indented(out, depth + 1);
    out += ',';
  };
  if (is_array()) {
    out += '[';
    for (const Json& item : items()) write_line("", item);
  } else {
    out += '{';
    for (const auto& [key, value] : entries()) write_line(scalar_text(key) + ": ", value);
  }
  out.pop_back();
  out += indent + (is_array() ? ']' : '}');
}

std::string Json::dump() const {
  std::string out;
  write(out);
  return out;
}

std::string Json::pretty() const {
  std::string out;
  write_indented(out, 0);
  return std::move(out) + '\n';
}

std::string hex(u64 value) { return fmt::format("{:#x}", value); }

}  // namespace lanewise::report
