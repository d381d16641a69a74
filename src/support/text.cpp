#include "support/text.h"

#include <fmt/format.h>

#include <array>
#include <bit>

namespace sureshot {
namespace {

/// The bytes of the printable UTF-8 character that `text` begins with, or 0 if there is none.
size_t printable_prefix(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;

  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  // Below these, an encoding is overlong or (0x80 to 0x9f) a control character.
  constexpr std::array<uint32_t, 3> kLowest{0xa0, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= kLowest[length - 2] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

std::string escape(std::string_view text, bool keep_newlines) {
  std::string result;
  while (!text.empty()) {
    const size_t length = keep_newlines && text[0] == '\n' ? 1 : printable_prefix(text);
    if (length > 0) {
      result += text.substr(0, length);
      text.remove_prefix(length);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
      text.remove_prefix(1);
    }
  }
  return result;
}

}  // namespace

std::string printable(std::string_view text) { return escape(text, /*keep_newlines=*/false); }

std::string printable_lines(std::string_view text) { return escape(text, /*keep_newlines=*/true); }

std::string in_quotes(std::string_view name) { return fmt::format("\"{}\"", printable(name)); }

std::string for_comment(std::string_view name) {
  std::string text = "\"";
  for (const unsigned char byte : name) {
    const bool is_plain =
        byte >= 0x20 && byte < 0x7f && byte != '*' && byte != '?' && byte != '\\' && byte != '"';
    text += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\x{:02x}", byte);
  }
  return text + '"';
}

std::string shell_flag(std::string_view option, std::string_view value) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/=";
  const char gap = value.starts_with('-') ? '=' : ' ';
  if (value.find_first_not_of(kPlain) == std::string_view::npos)
    return fmt::format("{}{}{}", option, gap, value);
  std::string quoted;
  for (const char c : value) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return fmt::format("{}{}'{}'", option, gap, quoted);
}

std::string describe_type(std::string_view dtype, std::span<const int64_t> shape) {
  return fmt::format("{} [{}]", printable(dtype), fmt::join(shape, ", "));
}

std::string describe_bytes(int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, kUnits[unit]);
}

}  // namespace sureshot
