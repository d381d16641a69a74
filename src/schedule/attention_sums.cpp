#include "schedule/attention_sums.h"

namespace sureshot {

using te::Expr;

AttentionSums::AttentionSums(loop::Writer& writer, const te::Attention& form, const Arrays& arrays,
                             int64_t step, int64_t block)
    : writer_(writer),
      form_(form),
      peak_(arrays.peak),
      turns_{0, ceil_div(form.extents[form.key], step)},
      mass_(writer, arrays.mass, {{{form.extents[form.key], step}}}, block),
      mix_(writer, arrays.mix, {{{form.extents[form.key], step}}}, block) {
  if (mix_.has_blocks()) carried_peak_ = writer.memory_like(peak_, DType::F32, "carried_peak");
}

void AttentionSums::write(const Slots& slots, const std::function<void(const loop::Range& turns)>& body) {
  if (!mix_.has_blocks()) return body(turns_);
  slots.each_query(
      [&](const Expr& query) { writer_.store(carried_peak_, query, te::Attention::least_peak()); });
  mass_.write(slots.each_query, [&] {
    mix_.write(slots.each_mix, [&] {
      mix_.each_block(0, turns_, [&](const loop::Range& turns) {
        body(turns);
        mix_.if_long([&] { shrink_carried(slots); });
        mass_.carry();
      });
    });
  });
}

void AttentionSums::shrink_carried(const Slots& slots) {
  const loop::Array& shrink = carried_peak_;  // for a moment
  slots.each_query([&](const Expr& query) {
    writer_.store(shrink, query, form_.mixed(te::apply(te::Op::Exp, {carried_peak_[query] - peak_[query]})));
  });
  mass_.rescale([&](const Expr& query) { return shrink[query]; });
  mix_.rescale([&](const Expr& slot) { return shrink[slots.query_of(slot)]; });
  slots.each_query([&](const Expr& query) { writer_.store(carried_peak_, query, peak_[query]); });
}

}  // namespace sureshot
