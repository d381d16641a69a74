#pragma once

#include "loop/split.h"
#include "schedule/attention_sums.h"
#include "te/visible_keys.h"

/// What the sketches for attention with few queries share, on a CPU and on a GPU. Their time is that of
/// reading the keys and values, so they read each once for a whole group of heads, and on many threads.
namespace sureshot {

/// Whether those sketches serve a kernel.
bool has_few_queries(const te::Kernel& kernel, const te::Attention& form);

/// Attention's axes, sorted by whether they share their keys and values.
struct Decoding {
  /// `takes_finite` is as for `te::PositionMask`.
  Decoding(te::Kernel flat, te::Attention attention, bool takes_finite);

  const Dim& keys() const { return form.extents[form.key]; }
  /// How many groups there are along each of the outer axes.
  Shape outer_counts() const;
  /// Adds the group's axes to a place. Rows past the last repeat it.
  te::Substitution with_row(te::Substitution at, const te::Expr& row) const;
  /// The keys that some row sees, where `at` gives the outer axes.
  loop::Range visible_keys(loop::Writer& writer, const te::Substitution& at) const;
  /// Whether those differ along an axis.
  bool moves_mask(int axis) const;
  /// The number of keys to judge schedules by. A cache soon grows past the usual value of an open size.
  int64_t judged_keys(int64_t least_if_open) const;

  te::Kernel kernel;
  te::Attention form;
  te::PositionMask mask;
  std::vector<int> group;  ///< axes of fixed extents that share keys and values; their points are the rows
  std::vector<int> outer;  ///< the other batch axes, and perhaps the queries
  /// Where no mask tells them apart, a group's heads and an open number of queries are one axis. Then the
  /// outer axis of the queries counts runs of this length, which join the rows.
  int64_t query_run;
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

/// How tiles of rows become tasks. Where tiles are few, each splits its keys into parts, whose sums go to a
/// workspace. The parts follow from the sizes alone, and are merged in their order, so neither the number of
/// threads nor their timing changes a result.
class KeyParts {
 public:
  static constexpr int64_t kMost = 64;  ///< of a tile: so many sums add up without drifting

  /// What a task takes.
  struct Share {
    te::Expr tile;
    te::Expr part;
    te::Expr parts;  ///< of each tile

    /// The same among fewer parts, where some keys would leave one with none. Those that drop out get no
    /// keys.
    Share among_busy(loop::Writer& writer, const loop::Range& keys, int64_t granule) const;
    /// Its even share of some keys, in whole multiples of `granule`.
    loop::Range of(loop::Writer& writer, const loop::Range& keys, int64_t granule) const;
  };

  /// A tile has the `wanted` parts, or fewer, so that there are at most `most_tasks` of them in all.
  KeyParts(const Dim& tiles, const Dim& wanted, int64_t most_tasks);

  const Dim& tasks() const { return tasks_; }
  /// The most tasks that leave their sums in the workspace. It is 0 if no tile is ever split.
  int64_t room() const { return room_; }

  /// Writes `body` for the present task, unless that is one of a few left over.
  void write(loop::Writer& writer, const std::function<void(const Share&)>& body) const;

 private:
  Dim tiles_;
  Dim tasks_;
  int64_t most_parts_ = 1;
  int64_t room_ = 0;
};

/// Loops over some keys, up to `step` at a time, within `AttentionSums::write`, which has given the `turns`.
void each_turn(loop::Writer& writer, const loop::Range& keys, const loop::Range& turns, int64_t step,
               const std::function<void(const te::Expr& first, const te::Expr& count)>& body);

/// The online softmax of one row over some keys, for some of its columns.
struct RowSums {
  te::Expr peak;
  te::Expr mass;
  std::function<te::Expr(const te::Expr& slot)> mix;
};

/// The sums over the keys of all the parts, in registers.
RowSums merge_sums(loop::Writer& writer, const te::Attention& form, const te::Expr& parts,
                   const std::function<RowSums(const te::Expr& part)>& sums_of, int64_t slots,
                   const loop::LongSum::EachSlot& each_slot);

}  // namespace sureshot
