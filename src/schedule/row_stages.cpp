#include "schedule/row_stages.h"

#include <algorithm>

#include "schedule/footprint.h"

namespace sureshot {
namespace {

bool is_worth_keeping(const te::Program& program, int stage, int axis) {
  const auto reads_it = [&](const te::Stage& reader) {
    return std::ranges::count(te::find_all(reader.body, te::Op::Read), stage, &te::Expr::id) > 0;
  };
  const VectorCost cost = cost_of(program.stages[stage].body, axis);
  const bool is_costly = cost.operations > 1 || cost.loads > 1 || cost.gathers > 0;
  return is_costly && std::ranges::count_if(program.stages, reads_it) > 1;
}

}  // namespace

RowStages::RowStages(const te::Program& program, te::Rows form)
    : form_(std::move(form)),
      recomputing_(te::inline_stages(program, [&](int stage) { return is_per_row(program.stages[stage]); })),
      keeping_(te::inline_stages(program, [&](int stage) {
        return is_per_row(program.stages[stage]) || is_worth_keeping(program, stage, form_.inner.back());
      })) {}

}  // namespace sureshot
