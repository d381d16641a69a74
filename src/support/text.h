#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace sureshot {

/// Text that is safe to print on one line of a terminal: control characters, and bytes that are not UTF-8,
/// become escapes such as `\x1b`.
std::string printable(std::string_view text);

/// The same for each line of a message.
std::string printable_lines(std::string_view text);

/// A name from a model, printable and in double quotes.
std::string in_quotes(std::string_view name);

/// A name in quotes and in ASCII, which no name can make end a comment in C or C++, or go on to the next
/// line.
std::string for_comment(std::string_view name);

/// An option and its value, as they must be typed into a shell.
std::string shell_flag(std::string_view option, std::string_view value);

/// Such as "float32 [1, 3, 224, 224]".
std::string describe_type(std::string_view dtype, std::span<const int64_t> shape);

/// Such as "812 B" or "9.2 MiB".
std::string describe_bytes(int64_t bytes);

}  // namespace sureshot
