// Include this in place of the library's own header.
#pragma once

#include <concepts>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>

/// The library would cut a fraction, or a number that does not fit, down to another in silence.
template <std::integral T>
  requires(!std::same_as<T, bool>)
struct nlohmann::adl_serializer<T> {
  static void to_json(json& written, T number) { nlohmann::to_json(written, number); }

  static void from_json(const json& written, T& number) {
    const auto* natural = written.get_ptr<const json::number_unsigned_t*>();
    const auto* whole = written.get_ptr<const json::number_integer_t*>();
    if (natural != nullptr ? !std::in_range<T>(*natural) : whole == nullptr || !std::in_range<T>(*whole)) {
      const std::string found = written.is_number() ? written.dump() : written.type_name();
      throw json::type_error::create(302, "expected an integer within range, but found " + found, &written);
    }
    nlohmann::from_json(written, number);
  }
};

namespace sureshot {

/// For what comes from a file: it refuses nesting that would overflow the stack of a copy or a dump. Other
/// faults are the library's exceptions.
nlohmann::json parse_json(std::span<const std::byte> bytes,
                          nlohmann::json::input_format_t format = nlohmann::json::input_format_t::json);

}  // namespace sureshot
