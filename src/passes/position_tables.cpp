#include "passes/position_tables.h"

#include <algorithm>
#include <cstring>

#include "graph/constant.h"

namespace sureshot {
namespace {

using te::Expr;

class Table {
 public:
  explicit Table(const Value& value) : type_(value.type), size_(size_of(type_)), bytes_(plain_bytes(value)) {}

  te::Scalar operator[](int64_t i) const { return te::Scalar::read(type_, bytes_.data() + i * size_); }
  bool are_same(int64_t first, int64_t second, int64_t count = 1) const {
    return std::memcmp(bytes_.data() + first * size_, bytes_.data() + second * size_, count * size_) == 0;
  }
  /// Whether the elements from `begin` up to `end` are all the one at `like`.
  bool are_all(int64_t begin, int64_t end, int64_t like) const {
    return begin == end || (are_same(begin, like) && are_same(begin, begin + 1, end - begin - 1));
  }

 private:
  DType type_;
  int64_t size_;
  Bytes bytes_;
};

std::optional<Expr> as_progression(const Table& table, int axis, int64_t length) {
  const auto step_at = [&](int64_t i) {  // it wraps, as the formula does
    return static_cast<int64_t>(static_cast<uint64_t>(table[i].integer) -
                                static_cast<uint64_t>(table[i - 1].integer));
  };
  for (int64_t i = 2; i < length; ++i) {
    if (step_at(i) != step_at(1)) return std::nullopt;
  }
  return te::var(axis) * step_at(1) + table[0].integer;
}

std::optional<Expr> as_triangle(const Table& table, std::span<const int> axes, int64_t rows,
                                int64_t columns) {
  const int64_t below = (rows - 1) * columns;
  const int64_t above = columns - 1;
  const auto start_of = [&](int64_t offset) { return offset < 0 ? -offset * columns : offset; };
  int64_t last = 1 - rows;  // of the diagonals that are as the lower left corner
  while (last < above && table.are_same(start_of(last + 1), below)) ++last;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t border = row * columns + std::clamp<int64_t>(row + last + 1, 0, columns);
    if (!table.are_all(row * columns, border, below) || !table.are_all(border, (row + 1) * columns, above))
      return std::nullopt;
  }
  return select(te::var(axes[1]) - te::var(axes[0]) <= last, Expr(table[below]), Expr(table[above]));
}

}  // namespace

std::optional<Expr> formula_of_table(const Value& constant) {
  if (element_count(constant.shape) == 0) return std::nullopt;
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(constant.shape); ++axis) {
    if (constant.shape[axis] != 1) axes.push_back(axis);
  }
  const auto extent = [&](int i) { return constant.shape[axes[i]].value(); };
  if (axes.empty()) return Expr(Table(constant)[0]);
  if (axes.size() == 1 && constant.type == DType::I64)
    return as_progression(Table(constant), axes[0], extent(0));
  if (axes.size() == 2) return as_triangle(Table(constant), axes, extent(0), extent(1));
  return std::nullopt;
}

}  // namespace sureshot
