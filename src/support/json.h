#pragma once

#include <nlohmann/json.hpp>
#include <span>

namespace sureshot {

/// For what comes from a file: it refuses nesting that would overflow the stack of a copy or a dump. Other
/// faults are the library's exceptions.
nlohmann::json parse_json(std::span<const std::byte> bytes,
                          nlohmann::json::input_format_t format = nlohmann::json::input_format_t::json);

}  // namespace sureshot
