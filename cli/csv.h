#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sureshot::cli {

struct CsvRow {
  int64_t line = 0;  ///< where it begins
  std::vector<std::string> fields;
};

/// Removes the first line from `text` and returns it, without its LF, CRLF or CR.
std::string_view take_line(std::string_view& text);

/// The rows of `text`, as in RFC 4180. Spaces around a field are dropped unless they are within its quotes,
/// and so are rows without any text. A refusal begins with the line, counted from `first_line`.
std::vector<CsvRow> parse_csv(std::string_view text, char separator, int64_t first_line);

/// Whether a spreadsheet that opens the field would evaluate it.
bool looks_like_formula(std::string_view field);

/// The field as a spreadsheet must get it to show text: after an apostrophe if it looks like a formula.
std::string as_text(std::string_view field);

/// Appends a row of fields, each `as_text`, with commas and with quotes only where they are needed.
void append_csv_row(std::string& text, std::span<const std::string> fields);

}  // namespace sureshot::cli
