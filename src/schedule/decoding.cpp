#include "schedule/decoding.h"

#include <algorithm>
#include <numeric>

#include "te/simplify.h"

namespace sureshot {
namespace {

using loop::Array;
using loop::Range;
using loop::Writer;
using te::Attention;
using te::Expr;

constexpr int64_t kMostFixedQueries = 8;  // which may be a group's heads
constexpr int64_t kMostOpenQueries = 4;   // each of which reads all the keys for itself
constexpr int64_t kMostRows = 128;        // of a group, whose sums one task holds
constexpr int64_t kWidestHead = 512;      // so that its products add up in one block

/// The greatest number that divides each value of a formula; 1 for a constant.
int64_t factor_of(const Dim& extent) {
  int64_t factor = extent.is_constant() ? 1 : extent.constant();
  for (const Dim::Term& term : extent.terms()) factor = std::gcd(factor, term.coefficient);
  return factor <= kMostRows ? factor : 1;
}

Expr granules_in(const Range& keys, int64_t granule) {
  return floor_div(max(keys.end - keys.begin, 0) + (granule - 1), granule);
}

}  // namespace

bool has_few_queries(const te::Kernel& kernel, const Attention& form) {
  const auto is_narrow = [&](int axis) { return form.extents[axis].value() <= kWidestHead; };
  const Dim& queries = form.extents[form.query];
  const int64_t most = queries.is_constant() ? kMostFixedQueries : kMostOpenQueries * factor_of(queries);
  return kernel.usual_value(queries) <= most && form.extents[form.key].most() > 0 && is_narrow(form.depth) &&
         is_narrow(form.column);
}

Decoding::Decoding(te::Kernel flat, Attention attention, bool takes_finite)
    : kernel(std::move(flat)),
      form(std::move(attention)),
      mask(form, takes_finite),
      query_run(factor_of(form.extents[form.query])),
      rows(query_run),
      depth(form.extents[form.depth].value()),
      columns(form.extents[form.column].value()) {
  // The matcher may have joined axes that are contiguous in these.
  for (Expr* factor : {&form.keys, &form.values})
    *factor = te::simplify(*factor, te::ranges_of(form.extents));

  std::vector<int> axes = form.batch;
  axes.push_back(form.query);
  for (const int axis : axes) {
    const Dim& extent = form.extents[axis];
    const bool joins = extent.is_constant() && extent != 0 && rows * extent.value() <= kMostRows &&
                       !te::depends_on(form.keys + form.values, axis) && !moves_mask(axis);
    (joins ? group : outer).push_back(axis);
    if (joins) rows *= extent.value();
  }
}

Shape Decoding::outer_counts() const {
  Shape counts;
  for (const int axis : outer)
    counts.push_back(exact_div(form.extents[axis], axis == form.query ? query_run : 1).value());
  return counts;
}

te::Substitution Decoding::with_row(te::Substitution at, const Expr& row) const {
  const Expr number = min(row, rows - 1);
  const Shape extents = te::Program{form.extents}.extents_of(group);
  at.merge(te::pair_up(group, te::unflatten(floor_div(number, query_run), extents)));
  at[form.query] = at.at(form.query) * query_run + mod(number, query_run);
  return at;
}

Range Decoding::visible_keys(Writer& writer, const te::Substitution& at) const {
  te::Substitution batch = at;
  const auto run = batch.extract(form.query);
  const Expr first = run ? run.mapped() * query_run : 0;
  const Expr count = run ? Dim(query_run) : form.extents[form.query];
  const auto [begin, end] = mask.visible(batch, first, count == 1 ? first : first + count - 1);
  return {writer.let("first_visible", begin), writer.let("end_visible", end)};
}

/// The queries' own axis never counts, since the mask takes a run of them.
bool Decoding::moves_mask(int axis) const {
  const auto [begin, end] = mask.visible({}, 0, 0);
  return te::depends_on(begin, axis) || te::depends_on(end, axis);
}

int64_t Decoding::judged_keys(int64_t least_if_open) const {
  const int64_t usual = kernel.usual_value(keys());
  return keys().is_open() ? std::max(usual, least_if_open) : usual;
}

KeyParts::KeyParts(const Dim& tiles, const Dim& wanted, int64_t most_tasks) : tiles_(tiles) {
  const int64_t allowed = std::min(kMost, most_tasks / std::max<int64_t>(tiles.range().min, 1));
  const Dim parts = greater(1, lesser(wanted, allowed));
  most_parts_ = parts.most();
  const Dim split = lesser(lesser(tiles, most_tasks) * parts, most_tasks);
  tasks_ = most_parts_ == 1 ? tiles : greater(tiles, split);
  room_ = most_parts_ == 1 ? 0 : split.most();
}

void KeyParts::write(Writer& writer, const std::function<void(const Share&)>& body) const {
  if (most_parts_ == 1) return body({Writer::task(), 0, 1});
  const Expr parts = writer.let("parts", clamp(floor_div(Expr(tasks_), Expr(tiles_)), 1, most_parts_));
  const Expr tile = writer.let("tile", floor_div(Writer::task(), parts));
  writer.when(tile < tiles_, [&] { body({tile, writer.let("part", mod(Writer::task(), parts)), parts}); });
}

KeyParts::Share KeyParts::Share::among_busy(Writer& writer, const Range& keys, int64_t granule) const {
  return {tile, part, writer.let("busy", min(max(granules_in(keys, granule), 1), parts))};
}

Range KeyParts::Share::of(Writer& writer, const Range& keys, int64_t granule) const {
  if (parts == 1 && part == 0) return keys;
  const Expr granules = writer.let("granules", granules_in(keys, granule));
  const auto start_of = [&](const Expr& number) {
    return min(keys.begin + floor_div(granules * number, parts) * granule, keys.end);
  };
  return {writer.let("first_own", start_of(part)), writer.let("end_own", start_of(part + 1))};
}

void each_turn(Writer& writer, const Range& keys, const Range& turns, int64_t step,
               const std::function<void(const Expr& first, const Expr& count)>& body) {
  const Expr begin = writer.let("begin", max(keys.begin, turns.begin * step));
  const Expr end = writer.let("end", min(keys.end, turns.end * step));
  writer.loop("turn", 0, granules_in({begin, end}, step), [&](const Expr& turn) {
    const Expr first = writer.let("first_key", min(begin + turn * step, end));
    body(first, writer.let("count", clamp(end - first, 1, step)));
  });
}

RowSums merge_sums(Writer& writer, const Attention& form, const Expr& parts,
                   const std::function<RowSums(const Expr& part)>& sums_of, int64_t slots,
                   const loop::LongSum::EachSlot& each_slot) {
  const Array peak = writer.registers(DType::F32, 1, "merged_peak");
  const Array mass = writer.registers(DType::F32, 1, "merged_mass");
  const Array mix = writer.registers(DType::F32, slots, "merged_mix");
  const Array shrink = writer.registers(DType::F32, 1, "shrink");
  const Expr zero = te::constant(DType::F32, 0);

  writer.store(peak, 0, Attention::least_peak());
  writer.loop("other", 0, parts, [&](const Expr& part) {
    writer.store(peak, 0, Attention::higher(peak[0], sums_of(part).peak));
  });
  writer.store(mass, 0, zero);
  each_slot([&](const Expr& slot) { writer.store(mix, slot, zero); });
  writer.loop("other", 0, parts, [&](const Expr& part) {
    const RowSums sums = sums_of(part);
    writer.store(shrink, 0, te::apply(te::Op::Exp, {sums.peak - peak[0]}));
    writer.store(mass, 0, mass[0] + sums.mass * shrink[0]);
    writer.store(shrink, 0, form.mixed(shrink[0]));
    each_slot([&](const Expr& slot) { writer.store(mix, slot, mix[slot] + sums.mix(slot) * shrink[0]); });
  });
  return {peak[0], mass[0], [mix](const Expr& slot) { return mix[slot]; }};
}

}  // namespace sureshot
