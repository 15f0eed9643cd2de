#pragma once

#include <concepts>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/error.h"
#include "base/types.h"

namespace lanewise::report {

/// A key is missing, or a value is of another type. Whoever knows which file the JSON came from adds that.
class JsonError : public InputError {
 public:
  using InputError::InputError;
};

/// A JSON value whose keys keep their order. It stands in for nlohmann's, whose header takes seconds to compile.
///
///     Json row = Json::Object{{"id", 0}, {"lanes", Json::list(lanes)}};
///     row["pc"] = hex(pc);
class Json {
 public:
  using Array = std::vector<Json>;
  using Object = std::vector<std::pair<std::string, Json>>;

  Json() = default;
  /// In libstdc++ 12, a variant's own copy crashes if the value's copy throws, as it does when memory runs out.
  Json(const Json& other);
  Json(Json&&) = default;
  Json& operator=(const Json& other) { return *this = Json(other); }
  Json& operator=(Json&&) = default;
  Json(bool value) : value_(value) {}
  Json(std::signed_integral auto value) : value_(i64{value}) {}
  Json(std::unsigned_integral auto value) : value_(u64{value}) {}
  Json(double value) : value_(value) {}  // written as null unless finite
  Json(const char* value) : value_(std::string(value)) {}
  Json(std::string_view value) : value_(std::string(value)) {}
  Json(std::string value) : value_(std::move(value)) {}
  Json(Array value) : value_(std::move(value)) {}
  Json(Object value) : value_(std::move(value)) {}
  Json(Dim3 value) : value_(Array{value.x, value.y, value.z}) {}

  static Json list(const auto& range) { return Array(std::begin(range), std::end(range)); }
  /// Throws InputError, which begins with `origin`.
  static Json parse(std::string_view text, std::string_view origin);

  /// Adds the key if it is new. A null becomes an object.
  Json& operator[](std::string_view key);
  /// A null becomes an array.
  void push(Json item);

  /// For a key that must be there. Throws JsonError.
  const Json& at(std::string_view key) const;
  /// For one that need not be: null if it is missing, or if this is no object.
  const Json& find(std::string_view key) const;
  bool has(std::string_view key) const { return !find(key).is_null(); }
  bool is_null() const { return value_.index() == 0; }
  bool is_number() const;
  bool is_text() const { return std::holds_alternative<std::string>(value_); }
  bool is_array() const { return std::holds_alternative<Array>(value_); }
  bool is_object() const { return std::holds_alternative<Object>(value_); }

  // These throw JsonError for a value of another type. Null is also an empty list, and an empty object.
  bool boolean() const;
  /// Also reads the "0x..." strings that masks and addresses are written as.
  u64 number() const;
  double real() const;
  std::string text() const;
  std::span<const Json> items() const;
  std::span<const Object::value_type> entries() const;
  Dim3 dim3() const;
  // The same, with a value for null.
  bool boolean_or(bool absent) const { return is_null() ? absent : boolean(); }
  u64 number_or(u64 absent) const { return is_null() ? absent : number(); }
  double real_or(double absent) const { return is_null() ? absent : real(); }
  std::string text_or(std::string_view absent) const { return is_null() ? std::string(absent) : text(); }

  /// On one line.
  std::string dump() const;
  /// Indented, with lists of plain values and short objects on one line. It ends with a newline.
  std::string pretty() const;

 private:
  /// `wanted` names the type, for the error.
  template <class T>
  const T& as(std::string_view wanted) const;
  const Json* lookup(std::string_view key) const;
  void write(std::string& out) const;
  void write_indented(std::string& out, u32 depth) const;

  std::variant<std::monostate, bool, i64, u64, double, std::string, Array, Object> value_;
};

/// Masks and addresses are strings, because many JSON readers round 64-bit numbers.
std::string hex(u64 value);

}  // namespace lanewise::report
