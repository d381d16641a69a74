#include "schedule/seen_keys.h"

#include <algorithm>

#include "te/symbols.h"

namespace sureshot {

using te::Expr;

void SeenKeys::write(const std::function<void()>& attend, const EachPeak& each_peak) {
  const std::optional<Expr> doubtful = mask_.doubtful_peak();
  if (!doubtful) return attend();
  const loop::Array is_due = writer_.registers(DType::Bool, 1, "is_due");
  writer_.store(is_due, 0, te::boolean(true));
  writer_.loop("attempt", 0, 2, [&](const Expr& attempt) {
    attempt_ = attempt;
    writer_.when(is_due[0], [&] {
      attend();
      writer_.store(is_due, 0, te::boolean(false));
      each_peak([&](const Expr& peak) { writer_.store(is_due, 0, is_due[0] || peak <= doubtful.value()); });
    });
  });
}

te::KeyRange SeenKeys::visible(const Queries& queries) {
  const auto [begin, end] = find(queries, /*is_widest=*/true);
  if (!mask_.doubtful_peak()) return {begin, end};
  return named(
      {begin == 0 ? begin : select(equal(attempt_, 0), begin, 0), select(equal(attempt_, 0), end, keys_)});
}

te::KeyRange SeenKeys::named(const te::KeyRange& range) {
  return {writer_.let("first_key", range.begin), writer_.let("end_key", range.end)};
}

te::KeyRange SeenKeys::find(const Queries& queries, bool is_widest) {
  if (!mask_.hides_keys()) return {0, keys_};
  const auto range_of = [&](const Expr& first, const Expr& last) {
    return is_widest ? mask_.visible(queries.batch, first, last) : mask_.clear(queries.batch, first, last);
  };
  if (mask_.is_straight()) return named(range_of(queries.first, queries.first + queries.count - 1));

  const loop::Array ends = writer_.registers(DType::I64, 2, "ends");
  writer_.store(ends, 0, is_widest ? keys_ : 0);
  writer_.store(ends, 1, is_widest ? 0 : keys_);
  writer_.loop("query", 0, queries.count, [&](const Expr& number) {
    const Expr query = queries.first + number;
    const auto [begin, end] = range_of(query, query);
    writer_.store(ends, 0, is_widest ? min(ends[0], begin) : max(ends[0], begin));
    writer_.store(ends, 1, is_widest ? max(ends[1], end) : min(ends[1], end));
  });
  return named({clamp(ends[0], 0, keys_), clamp(ends[1], 0, keys_)});
}

double visible_share(const te::Kernel& kernel, const te::Attention& form, const te::PositionMask& mask) {
  if (!mask.hides_keys()) return 1;
  te::Substitution batch;
  for (const int axis : form.batch) batch.emplace(axis, 0);
  const Expr middle = floor_div(form.extents[form.query], 2);
  const auto [begin, end] = mask.visible(batch, middle, middle);
  const std::optional<Dim> seen = te::as_dim(end - begin);
  if (!seen) return 1;
  const auto all = static_cast<double>(kernel.usual_value(form.extents[form.key]));
  return std::clamp(static_cast<double>(kernel.usual_value(*seen)), 1.0, all) / all;
}

}  // namespace sureshot
