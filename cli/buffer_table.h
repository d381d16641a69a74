#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace sureshot::cli {

/// A planning problem in MiniMalloc's CSV format; docs/plan.md has the details.
struct BufferTable {
  /// `size` bytes that are live from `lower` up to, but not including, `upper`.
  struct Row {
    std::string id;
    int64_t lower;
    int64_t upper;
    int64_t size;
    std::vector<std::string> others;
  };

  std::vector<Row> rows;
  int64_t alignment = 1;
  std::vector<std::string> other_columns;  ///< those that mean nothing to MiniMalloc, which are only copied
};

/// Takes the file as a spreadsheet may have saved it, and refuses with its line whatever is ambiguous.
BufferTable read_buffer_table(const std::string& path);

/// The table with an `offset` column, in MiniMalloc's own spelling whatever the input's was.
std::string format_buffer_table(const BufferTable& table, std::span<const int64_t> offsets);

}  // namespace sureshot::cli
