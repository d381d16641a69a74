#include "cli/csv.h"

#include <algorithm>
#include <utility>

#include "support/error.h"

namespace sureshot::cli {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

class Parser {
 public:
  Parser(std::string_view text, char separator, int64_t line)
      : rest_(text), ends_{separator, '\r', '\n'}, spaces_(separator == '\t' ? " " : " \t"), line_(line) {}

  bool done() const { return rest_.empty(); }

  CsvRow row() {
    CsvRow row{line_};
    do {
      skip_spaces();
      row.fields.push_back(skip('"') ? quoted_field() : plain_field());
    } while (skip(ends_[0]));
    take_line(rest_);
    ++line_;
    return row;
  }

 private:
  std::string plain_field() {
    const std::string_view field = take(rest_.find_first_of(ends_));
    return std::string(field.substr(0, field.find_last_not_of(spaces_) + 1));
  }

  std::string quoted_field() {
    std::string field;
    for (;; field += '"') {
      field += take(rest_.find('"'));
      if (!skip('"')) refuse("line {}: a quote is never closed", line_);
      if (!skip('"')) break;
    }
    skip_spaces();
    if (!done() && ends_.find(rest_[0]) == kNowhere) {
      refuse("line {}: text follows a closing quote; within quotes, write a quote twice", line_);
    }
    for (std::string_view lines = field; lines.find_first_of("\r\n") != kNowhere; ++line_) take_line(lines);
    return field;
  }

  std::string_view take(size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool skip(char c) { return rest_.starts_with(c) && !take(1).empty(); }
  void skip_spaces() { take(rest_.find_first_not_of(spaces_)); }

  std::string_view rest_;
  std::string ends_;  // of a field; the separator is the first
  std::string_view spaces_;
  int64_t line_;
};

}  // namespace

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

std::vector<CsvRow> parse_csv(std::string_view text, char separator, int64_t first_line) {
  std::vector<CsvRow> rows;
  for (Parser parser(text, separator, first_line); !parser.done();) {
    CsvRow row = parser.row();
    if (!std::ranges::all_of(row.fields, &std::string::empty)) rows.push_back(std::move(row));
  }
  return rows;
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
  for (const std::string& field : fields) {
    if (&field != fields.data()) text += ',';
    const bool needs_quotes =
        field.find_first_of("\",;\t\r\n") != kNowhere || field.starts_with(' ') || field.ends_with(' ');
    if (needs_quotes) text += '"';
    for (const char c : as_text(field)) text.append(c == '"' ? 2 : 1, c);
    if (needs_quotes) text += '"';
  }
  text += '\n';
}

}  // namespace sureshot::cli
