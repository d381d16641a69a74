#include "cli/buffer_table.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <limits>
#include <map>
#include <optional>
#include <ranges>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "cli/csv.h"
#include "support/error.h"
#include "support/mapped_file.h"
#include "support/text.h"

namespace sureshot::cli {
namespace {

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

enum class Column { Id, Lower, Upper, Size, Alignment, Gaps, Hint, Offset };

/// Every name that MiniMalloc knows. Unlike `upper`, `end` is the last time at which a buffer is live.
constexpr auto kNames = std::to_array<std::pair<std::string_view, Column>>({
    {"id", Column::Id},
    {"buffer", Column::Id},
    {"buffer_id", Column::Id},
    {"lower", Column::Lower},
    {"start", Column::Lower},
    {"begin", Column::Lower},
    {"upper", Column::Upper},
    {"end", Column::Upper},
    {"size", Column::Size},
    {"alignment", Column::Alignment},
    {"gaps", Column::Gaps},
    {"hint", Column::Hint},
    {"offset", Column::Offset},
});

std::string_view name_of(Column column) {
  return std::ranges::find(kNames, column, [](const auto& entry) { return entry.second; })->first;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kPadding = " \t\"";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kPadding)));
  return text.substr(0, text.find_last_not_of(kPadding) + 1);
}

std::string folded(std::string_view heading) {
  std::string name(trimmed(heading));
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return name;
}

std::optional<Column> column_named(std::string_view heading) {
  const auto entry =
      std::ranges::find(kNames, folded(heading), [](const auto& entry) { return entry.first; });
  return entry == kNames.end() ? std::nullopt : std::optional(entry->second);
}

/// The header and the rows below it. The header is the first line in which a separator parts two known names;
/// a title, or Excel's `sep=;`, may stand above it.
std::vector<CsvRow> parse_from_header(std::string_view text) {
  if (text.find('\0') != std::string_view::npos)
    refuse("this is not UTF-8 text, since it has zero bytes; save it as \"CSV UTF-8\"");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);

  int64_t number = 1;
  for (; !text.empty(); ++number) {
    const std::string_view from_here = text;
    const std::string_view line = take_line(text);
    bool looks_like_buffer = false;
    for (const char separator : {',', ';', '\t'}) {
      int names = 0;
      int values = 0;
      for (const auto part : std::views::split(line, separator)) {  // a title's quotes need not pair up
        const std::string_view field = trimmed({part.begin(), part.end()});
        names += column_named(field).has_value();
        values += !field.empty();
      }
      if (names >= 2) return parse_csv(from_here, separator, number);
      looks_like_buffer |= values >= 4;
    }
    if (looks_like_buffer)
      refuse("line {}: expected the header id,lower,upper,size before any buffer", number);
  }
  refuse("no line has the header id,lower,upper,size");
}

/// Where each column is among a row's fields.
struct Header {
  std::vector<std::string> headings;
  std::map<Column, size_t> known;
  std::vector<size_t> others;
  bool upper_is_included = false;
};

Header parse_header(const CsvRow& row) {
  Header header{row.fields};
  for (size_t i = 0; i < row.fields.size(); ++i) {
    if (const std::optional<Column> column = column_named(row.fields[i])) {
      if (const auto [earlier, is_new] = header.known.emplace(*column, i); !is_new) {
        refuse("line {}: columns {} ({}) and {} ({}) both give the {}; remove one", row.line,
               earlier->second + 1, in_quotes(row.fields[earlier->second]), i + 1, in_quotes(row.fields[i]),
               name_of(*column));
      }
      header.upper_is_included |= folded(row.fields[i]) == "end";
    } else if (!row.fields[i].empty()) {
      header.others.push_back(i);
    }
  }
  for (const Column column : {Column::Id, Column::Lower, Column::Upper, Column::Size}) {
    if (!header.known.contains(column)) {
      refuse("line {}: there is no column \"{}\"; id, lower, upper and size are needed", row.line,
             name_of(column));
    }
  }
  return header;
}

/// Empty if there is no such column.
std::string_view field_of(const Header& header, const CsvRow& row, Column column) {
  const auto found = header.known.find(column);
  return found == header.known.end() ? std::string_view() : row.fields[found->second];
}

int64_t number_of(const Header& header, const CsvRow& row, Column column) {
  const std::string_view field = trimmed(field_of(header, row, column));
  const std::string& heading = header.headings[header.known.at(column)];
  if (field.empty()) refuse("line {}: the {} is missing", row.line, in_quotes(heading));

  int64_t number = 0;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), number);
  if (error == std::errc::result_out_of_range) {
    refuse("line {}: {} is {}, which does not fit in 64 bits", row.line, in_quotes(heading),
           in_quotes(field));
  }
  // Three zeros could be a thousand.
  constexpr std::array<std::string_view, 5> kNoFraction{"", ".0", ".00", ",0", ",00"};
  if (error != std::errc() || std::ranges::count(kNoFraction, field.substr(end - field.data())) == 0) {
    refuse("line {}: {} is {}; write a whole number in plain digits, without separators, exponent or unit",
           row.line, in_quotes(heading), in_quotes(field));
  }
  return number;
}

/// An unquoted 1,024 shows only in these ways.
void check_shape(const Header& header, const CsvRow& row) {
  if (row.fields.size() != header.headings.size()) {
    refuse("line {}: the header has {} fields, but this row has {}", row.line, header.headings.size(),
           row.fields.size());
  }
  for (size_t i = 0; i < row.fields.size(); ++i) {
    if (header.headings[i].empty() && !row.fields[i].empty()) {
      refuse("line {}: {} is in column {}, which has no name", row.line, in_quotes(row.fields[i]), i + 1);
    }
  }
}

BufferTable::Row parse_row(const Header& header, const CsvRow& row) {
  check_shape(header, row);
  for (const Column column : {Column::Gaps, Column::Hint, Column::Offset}) {
    if (field_of(header, row, column).empty()) continue;
    refuse("line {}: values in the column \"{}\" are not supported; empty or remove it to plan without them",
           row.line, name_of(column));
  }

  BufferTable::Row buffer{std::string(field_of(header, row, Column::Id)),
                          number_of(header, row, Column::Lower), number_of(header, row, Column::Upper),
                          number_of(header, row, Column::Size)};
  if (buffer.id.empty()) refuse("line {}: the id is missing", row.line);
  if (buffer.size < 0) refuse("line {}: the size {} is negative", row.line, buffer.size);
  if (header.upper_is_included) {
    if (buffer.upper == kLargest) refuse("line {}: the time after the end does not fit in 64 bits", row.line);
    ++buffer.upper;
  }
  if (buffer.upper <= buffer.lower) {
    refuse("line {}: {} is never live: {}", row.line, in_quotes(buffer.id),
           header.upper_is_included ? "its end is before its start"
                                    : "upper is excluded, so it must be greater than lower");
  }
  for (const size_t i : header.others) buffer.others.push_back(row.fields[i]);
  return buffer;
}

int64_t alignment_of(const Header& header, const CsvRow& row) {
  if (field_of(header, row, Column::Alignment).empty()) return 1;
  const int64_t alignment = number_of(header, row, Column::Alignment);
  if (alignment < 1) refuse("line {}: the alignment {} is not positive", row.line, alignment);
  return alignment;
}

bool ends_with_totals(std::span<const BufferTable::Row> rows) {
  if (rows.size() < 3) return false;
  int64_t sum = 0;
  for (const BufferTable::Row& row : rows.first(rows.size() - 1)) sum += row.size;
  const std::string id = folded(rows.back().id);
  return rows.back().size == sum && (id == "sum" || id.find("total") != std::string::npos);
}

BufferTable parse_table(std::string_view text) {
  const std::vector<CsvRow> rows = parse_from_header(text);
  const Header header = parse_header(rows.front());

  BufferTable table;
  for (const size_t i : header.others) table.other_columns.push_back(header.headings[i]);
  std::unordered_map<std::string, int64_t> lines;  // by the id as it will be written
  int64_t room = kLargest;
  for (const CsvRow& row : std::span(rows).subspan(1)) {
    BufferTable::Row buffer = parse_row(header, row);
    if (const auto [earlier, is_new] = lines.emplace(as_text(buffer.id), row.line); !is_new) {
      refuse("line {}: the id {} is also on line {}", row.line, in_quotes(buffer.id), earlier->second);
    }

    const int64_t alignment = alignment_of(header, row);
    if (table.rows.empty()) table.alignment = alignment;
    if (alignment != table.alignment) {
      refuse("line {}: the alignment is {}, but {} on line {}; all buffers must have the same", row.line,
             alignment, table.alignment, rows[1].line);
    }
    if (buffer.size > room - (alignment - 1))
      refuse("line {}: the sizes add up to more than 64 bits", row.line);
    room -= buffer.size + (alignment - 1);
    table.rows.push_back(std::move(buffer));
  }
  if (ends_with_totals(table.rows)) {
    refuse("line {}: {} looks like a row of totals; remove it, or rename it if it is a buffer",
           rows.back().line, in_quotes(table.rows.back().id));
  }
  return table;
}

}  // namespace

BufferTable read_buffer_table(const std::string& path) {
  const Bytes file = map_file(path);
  try {
    return parse_table({reinterpret_cast<const char*>(file.data()), file.size()});
  } catch (const UserError& error) {
    refuse("{}: {}", printable(path), error.what());
  }
}

std::string format_buffer_table(const BufferTable& table, std::span<const int64_t> offsets) {
  std::string text;
  const auto append = [&](std::vector<std::string> fields, const std::string& alignment,
                          const std::vector<std::string>& others, const std::string& offset) {
    if (table.alignment != 1) fields.push_back(alignment);
    fields.insert(fields.end(), others.begin(), others.end());
    fields.push_back(offset);
    append_csv_row(text, fields);
  };

  using std::to_string;
  append({"id", "lower", "upper", "size"}, "alignment", table.other_columns, "offset");
  for (size_t i = 0; i < table.rows.size(); ++i) {
    const auto& [id, lower, upper, size, others] = table.rows[i];
    append({id, to_string(lower), to_string(upper), to_string(size)}, to_string(table.alignment), others,
           to_string(offsets[i]));
  }
  return text;
}

}  // namespace sureshot::cli
