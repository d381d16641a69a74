#include "loop/long_sum.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace sureshot::loop {

int64_t block_for(te::Reducer reducer, const Expr& term) {
  if (reducer != te::Reducer::Sum || term.type() != DType::F32) return INT64_MAX;
  const bool is_product = term.op() == te::Op::Mul && term.arg(0) != term.arg(1);
  return is_product ? kProductBlock : kPlainBlock;
}

DType carry_type(double blocks) {
  constexpr double kMostInFloat32 = 64;  // they add 1e-6 to the error at worst
  return blocks <= kMostInFloat32 ? DType::F32 : DType::F64;
}

LongSum::LongSum(Writer& writer, const Array& totals, std::span<const Level> levels, int64_t block)
    : writer_(writer), totals_(totals) {
  // The innermost level that does not fit a block is the one to cut.
  size_t fitting = levels.size();
  int64_t terms = 1;
  while (fitting > 0 && levels[fitting - 1].extent.most() <= block / terms)
    terms *= std::max<int64_t>(levels[--fitting].extent.most(), 1);
  if (fitting == 0 || block == INT64_MAX) return;

  cut_ = fitting - 1;
  const auto [extent, step] = levels[fitting - 1];
  const int64_t turns = ceil_div(extent.most(), step);
  const int64_t blocks = ceil_div(turns, std::max<int64_t>(block / (terms * step), 1));
  block_turns_ = ceil_div(turns, blocks);

  auto all_blocks = static_cast<double>(blocks);
  for (const Level& outer : levels.first(fitting - 1)) all_blocks *= static_cast<double>(outer.extent.most());
  carried_ = writer.memory_like(totals, carry_type(all_blocks), "carried");

  Dim all_terms = 1;
  for (const Level& level : levels) all_terms = all_terms * level.extent;
  is_long_ = Expr(block) < all_terms;
}

void LongSum::write(const EachSlot& each_slot, const std::function<void()>& loops) {
  if (!has_blocks()) return loops();
  each_slot_ = each_slot;
  if_long([&] {
    each_slot([&](const Expr& slot) { writer_.store(carried_, slot, te::constant(carried_.type, 0)); });
  });
  loops();
  if_long([&] {
    each_slot(
        [&](const Expr& slot) { writer_.store(totals_, slot, te::cast(totals_.type, carried_[slot])); });
  });
  each_slot_ = nullptr;
}

void LongSum::each_block(size_t level, const Range& turns, const std::function<void(const Range&)>& body) {
  if (!cuts(level)) return body(turns);
  const Expr blocks = floor_div(turns.end - turns.begin + (block_turns_ - 1), block_turns_);
  writer_.loop("part", 0, blocks, [&](const Expr& block) {
    const Expr begin = turns.begin + block * block_turns_;
    body({begin, block_turns_ == 1 ? begin + 1 : writer_.hoist(min(begin + block_turns_, turns.end))});
    carry();
  });
}

void LongSum::nest(std::span<const Range> turns,
                   const std::function<void(const te::Indices&, const Range&)>& body) {
  te::Indices outer;
  const std::function<void()> descend = [&] {
    each_block(outer.size(), turns[outer.size()], [&](const Range& block) {
      if (outer.size() + 1 == turns.size()) return body(outer, block);
      writer_.loop(block.begin, block.end, [&](const Expr& value) {
        outer.push_back(value);
        descend();
        outer.pop_back();
      });
    });
  };
  descend();
}

void LongSum::if_long(const std::function<void()>& body) { writer_.when(is_long_, body); }

void LongSum::carry() {
  if_long([&] {
    each_slot_([&](const Expr& slot) {
      writer_.store(carried_, slot, carried_[slot] + te::cast(carried_.type, totals_[slot]));
      writer_.store(totals_, slot, te::constant(totals_.type, 0));
    });
  });
}

void LongSum::rescale(const std::function<Expr(const Expr& slot)>& factor) {
  each_slot_([&](const Expr& slot) {
    writer_.store(carried_, slot, carried_[slot] * te::cast(carried_.type, factor(slot)));
  });
}

}  // namespace sureshot::loop
