#pragma once

#include <functional>
#include <optional>
#include <span>

#include "loop/split.h"

namespace sureshot::loop {

/// Adding n like values to one float32 rounds the same way each time, and is off by up to n * 1.5e-8. So no
/// total takes more than a block of terms in a row. Products get long blocks, as a tile of them keeps the
/// arithmetic units busy, and ending a block takes time from that.
constexpr int64_t kProductBlock = 512;
constexpr int64_t kPlainBlock = 32;
/// Tensor cores add 8 products or more at once, and their factors are rounded far more than a block's sum.
constexpr int64_t kTensorBlock = 16 * kProductBlock;

/// The block for a reduction of this term. It has no end if the reduction does not drift.
int64_t block_for(te::Reducer reducer, const Expr& term);

/// The type in which the totals of so many blocks add up without drifting in their turn.
DType carry_type(double blocks);

/// Cuts one of the loops round a sum into blocks. After each block the totals are carried to memory:
///
///     carried = 0
///     for each block:
///       for each turn of the block:  totals += term
///       carried += totals;  totals = 0
///     totals = carried
///
/// A sum that fits one block leaves no trace of this in the code. If only a run shows that it fits, the run
/// carries nothing.
class LongSum {
 public:
  /// One of the loops. Each of its turns covers `step` of its `extent` values.
  struct Level {
    Dim extent = 1;
    int64_t step = 1;
  };
  /// Writes a body for each of the totals in use. The body gets the total's position.
  using EachSlot = std::function<void(const Writer::Body&)>;

  /// The levels are outermost first. A total takes one term for each combination of their values.
  LongSum(Writer& writer, const Array& totals, std::span<const Level> levels, int64_t block);

  bool has_blocks() const { return cut_.has_value(); }
  bool cuts(size_t level) const { return cut_ == level; }

  /// Writes `loops`, and what leaves the whole sums in the totals after them.
  void write(const EachSlot& each_slot, const std::function<void()>& loops);

  // The others are for `loops` to call.

  /// Writes `body`, which loops over the turns that it is given, for each block of a level's `turns`.
  void each_block(size_t level, const Range& turns, const std::function<void(const Range&)>& body);
  /// Loops over all levels but the last, and gives `body` their values and a block of the last one's turns.
  void nest(std::span<const Range> turns, const std::function<void(const te::Indices&, const Range&)>& body);
  /// Writes what is needed only in a run that carries.
  void if_long(const std::function<void()>& body);
  /// Ends a block. `each_block` does so itself.
  void carry();
  /// Multiplies what has been carried so far. The factor is given for each total's position.
  void rescale(const std::function<Expr(const Expr& slot)>& factor);

 private:
  Writer& writer_;
  Array totals_;
  Array carried_;
  std::optional<size_t> cut_;
  int64_t block_turns_ = 0;
  Expr is_long_ = te::boolean(false);
  EachSlot each_slot_;
};

}  // namespace sureshot::loop
