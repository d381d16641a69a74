#include "te/transform.h"

#include <algorithm>

#include "te/simplify.h"

namespace sureshot::te {
namespace {

constexpr int64_t kLongestSide = 8;

bool add_matrix(Transform& transform, const Program& program, const Expr& table) {
  std::set<int> axes = variables_in(table);
  const auto reduced = std::ranges::find_if(transform.reduced, [&](int axis) { return axes.contains(axis); });
  if (reduced == transform.reduced.end()) return false;
  axes.erase(*reduced);
  Transform::Matrix& matrix = transform.matrices[reduced - transform.reduced.begin()];
  if (axes.size() > 1 || !matrix.rows.empty() || !find_all(table, Op::Load).empty()) return false;

  int64_t height = 1;
  if (!axes.empty()) {
    const int axis = *axes.begin();
    const bool is_free =
        std::ranges::count(transform.axes.begin(), transform.axes.end() - 1, axis) > 0 &&
        std::ranges::count(transform.matrices, std::optional(axis), &Transform::Matrix::axis) == 0;
    const std::vector<Expr> remainders = find_all(table, Op::Mod);
    height = remainders.empty() ? program.extents[axis].most()
                                : remainders.front().arg(1).as_integer().value_or(0);
    const bool repeats =
        remainders.empty() ||
        (remainders.front().arg(0) == var(axis) &&
         !depends_on(
             rewrite(table, [&](const Expr& node) { return node == remainders.front() ? Expr(0) : node; }),
             axis));
    if (!is_free || !repeats || height < 1) return false;
    matrix.axis = axis;
  }
  if (!program.extents[*reduced].is_constant()) return false;
  const int64_t width = program.extents[*reduced].value();
  if (std::max(height, width) > kLongestSide) return false;

  matrix.rows.resize(height);
  for (int64_t i = 0; i < height; ++i) {
    for (int64_t j = 0; j < width; ++j) {
      const Expr index =
          simplify(substitute(table.arg(0), {{*reduced, j}, {matrix.axis.value_or(-1), i}}), {});
      const int64_t entry = index.as_integer().value_or(-1);
      if (entry < 0 || entry >= std::ssize(table.args()) - 1) return false;
      matrix.rows[i].push_back(table.arg(1 + entry).value().real);
    }
  }
  return true;
}

bool is_same_in_tile(const Expr& expr, const Transform::Matrix& matrix, const Program& program) {
  if (!matrix.axis) return true;
  const int axis = *matrix.axis;
  const int position = static_cast<int>(program.extents.size());
  Ranges ranges = ranges_of(program.extents);
  ranges[position] = {0, std::ssize(matrix.rows) - 1};
  return !depends_on(
      simplify(substitute(expr, {{axis, var(axis) * matrix.rows.size() + var(position)}}), ranges), position);
}

}  // namespace

std::optional<Transform> match_transform(const Kernel& kernel) {
  const std::optional<Pointwise> form = match_pointwise(kernel);
  if (!form || form->reducer != Reducer::Sum || form->term.type() != DType::F32) return std::nullopt;

  Transform transform{*form, form->term, std::vector<Transform::Matrix>(form->reduced.size())};
  while (transform.data.op() == Op::Mul && transform.data.arg(0).op() == Op::Table) {
    if (!add_matrix(transform, kernel.program, transform.data.arg(0))) return std::nullopt;
    transform.data = Expr(transform.data.arg(1));
  }
  const bool is_whole = std::ranges::all_of(transform.matrices, [&](const Transform::Matrix& matrix) {
    return !matrix.rows.empty() && is_same_in_tile(transform.data, matrix, kernel.program) &&
           is_same_in_tile(transform.inside, matrix, kernel.program);
  });
  return is_whole ? std::optional(transform) : std::nullopt;
}

Expr entry_of(const std::vector<std::vector<double>>& matrix, const Expr& row, const Expr& column) {
  std::vector<Expr> entries;
  for (const std::vector<double>& numbers : matrix) {
    for (const double number : numbers) entries.push_back(constant(DType::F32, number));
  }
  return table(row * matrix.front().size() + column, std::move(entries));
}

}  // namespace sureshot::te
