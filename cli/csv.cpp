#include "cli/csv.h"

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <new>
#include <utility>

#include "support/error.h"

namespace sureshot::cli {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

/// What libcsv's callbacks gather. It counts no lines itself.
struct Gathered {
  int64_t line = 0;
  int64_t line_of_field = 0;
  CsvRow row;
  std::vector<CsvRow> rows;
};

void end_field(void* text, size_t size, void* state) {
  static_cast<Gathered*>(state)->row.fields.emplace_back(static_cast<const char*>(text), size);
}

void end_row(int /*terminator*/, void* state) {
  Gathered& gathered = *static_cast<Gathered*>(state);
  CsvRow row = std::exchange(gathered.row, {});
  if (!std::ranges::all_of(row.fields, &std::string::empty)) gathered.rows.push_back(std::move(row));
}

bool needs_quotes(std::string_view field) {
  return field.find_first_of("\",;\t\r\n") != kNowhere || field.starts_with(' ') || field.ends_with(' ');
}

std::string with_quotes(std::string_view field) {
  std::string quoted(2 * field.size() + 2, '\0');
  quoted.resize(csv_write(quoted.data(), quoted.size(), field.data(), field.size()));
  return quoted;
}

}  // namespace

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

std::vector<CsvRow> parse_csv(std::string_view text, char separator, int64_t first_line) {
  csv_parser parser;
  csv_init(&parser, 0);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> owner(&parser, csv_free);
  csv_set_delim(&parser, separator);

  Gathered gathered{first_line};
  for (size_t i = 0; i < text.size(); ++i) {
    if (!parser.quoted) {
      gathered.line_of_field = gathered.line;
      if (gathered.row.fields.empty()) gathered.row.line = gathered.line;
    }
    // A field without quotes round it may hold one, as in `5" disk`, which the strict mode would refuse.
    csv_set_opts(&parser, parser.quoted ? CSV_STRICT : 0);
    if (csv_parse(&parser, &text[i], 1, end_field, end_row, &gathered) == 0) {
      if (csv_error(&parser) != CSV_EPARSE) throw std::bad_alloc();
      refuse("line {}: text follows a closing quote; within quotes, write a quote twice",
             gathered.line_of_field);
    }
    gathered.line += text[i] == '\n' || (text[i] == '\r' && !text.substr(i).starts_with("\r\n"));
  }
  csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
  if (csv_fini(&parser, end_field, end_row, &gathered) != 0)
    refuse("line {}: a quote is never closed", gathered.line_of_field);
  return std::move(gathered.rows);
}

bool looks_like_formula(std::string_view field) {
  const size_t first = field.find_first_not_of(" \t\r\n");
  if (first == kNowhere) return false;
  if (field[first] == '+' || field[first] == '-') {
    return field.find_first_not_of("0123456789.", first + 1) != kNowhere;
  }
  return field[first] == '=' || field[first] == '@';
}

std::string as_text(std::string_view field) {
  return (looks_like_formula(field) ? "'" : "") + std::string(field);
}

void append_csv_row(std::string& text, std::span<const std::string> fields) {
  std::vector<std::string> written;
  for (const std::string& field : fields)
    written.push_back(needs_quotes(field) ? with_quotes(as_text(field)) : as_text(field));
  text += fmt::format("{}\n", fmt::join(written, ","));
}

}  // namespace sureshot::cli
