#include <algorithm>
#include <numeric>

#include "loop/long_sum.h"
#include "schedule/cpu/contraction_right.h"
#include "support/arithmetic.h"
#include "support/cache_line.h"
#include "te/narrow.h"

namespace sureshot::cpu::contraction {
namespace {

using loop::Array;
using loop::Piece;
using loop::Range;
using te::Expr;

class Lowering {
 public:
  Lowering(const Problem& problem, const Knobs& knobs)
      : problem_(problem),
        form_(problem.form),
        factors_(problem.factors),
        program_(problem.kernel.program),
        knobs_(knobs),
        geometry_(problem, knobs),
        blocks_(geometry_.depth_block_count()),
        lanes_(problem.lanes),
        writer_(problem.kernel, element_count(program_.extents_of(form_.batch)) * geometry_.boxes.tasks() *
                                    geometry_.panel_blocks.tasks()),
        products_(knobs.short_sums && !problem.has_short_blocks()
                      ? writer_.scratch(form_.term.type(), geometry_.tile_rows * geometry_.width)
                      : writer_.registers(form_.term.type(), geometry_.tile_rows * geometry_.width)),
        totals_(form_.block_term ? writer_.memory_like(products_, form_.total_type(), "totals") : products_),
        sum_(writer_, products_, step_levels(),
             products_.type == DType::F32 ? loop::kProductBlock : INT64_MAX),
        sums_in_lane_(factors_.dot.depth / problem.dot_for(knobs).depth),
        sums_(knobs.short_sums
                  ? writer_.registers(DType::I16, geometry_.tile_rows * geometry_.width * sums_in_lane_)
                  : products_),
        step_(writer_.step_of_dot(problem.dot_for(knobs).depth)) {}

  Lowered run() && {
    bind_task();
    if (geometry_.left_copy) left_copy_ = problem_.staging.allocate(writer_, *geometry_.left_copy);
    right_ = std::make_unique<RightFactor>(problem_, geometry_, writer_, panel_range_);
    if (geometry_.partial_elements > 0) {
      const DType type = totals_.type == DType::F32 ? loop::carry_type(blocks_.most()) : totals_.type;
      partials_ = writer_.scratch(type, geometry_.partial_elements);
    }

    if (knobs_.prefetch) pace_ = pace();
    if (problem_.has_fixed_depth) stage_whole_depth();
    writer_.loop(0, blocks_, [&](const Expr& block) {
      block_ = block;
      depth_ = geometry_.depth_blocks.ranges(writer_, block);
      if (!problem_.has_fixed_depth) stage_block();
      if (knobs_.panels_inner) {
        each_band(
            [&](const Band& band) { each_panel([&](const Piece& panel) { write_tile(band, panel); }); });
      } else {
        each_panel(
            [&](const Piece& panel) { each_band([&](const Band& band) { write_tile(band, panel); }); });
      }
    });
    return finish(std::move(writer_), right_->packings());
  }

 private:
  /// The rows of one tile.
  struct Band {
    Expr number;
    Expr first;                     // its first row's number in the box
    std::vector<te::Indices> rows;  // each row's place, counted from the box's corner
    std::optional<Expr> last_row;   // of the box, if the tile may reach past it
  };

  /// The loops that add to the products, within one block of the depth.
  std::vector<loop::LongSum::Level> step_levels() const {
    std::vector<loop::LongSum::Level> levels;
    for (const int axis : problem_.product_axes())
      levels.push_back({ceil_div(geometry_.staged_taps.at(axis), problem_.group_of(axis))});
    if (problem_.has_fixed_depth && blocks_ != 1 && !form_.block_term)
      levels.front().extent = geometry_.depth_blocks.points_in_box() * geometry_.depth_unit;
    levels.back().step = knobs_.unroll;
    return levels;
  }

  void bind_task() {
    const Dim boxes = geometry_.boxes.tasks();
    const Dim blocks = geometry_.panel_blocks.tasks();
    Shape counts = program_.extents_of(form_.batch);
    counts.push_back(knobs_.boxes_inner ? blocks : boxes);
    counts.push_back(knobs_.boxes_inner ? boxes : blocks);
    const auto outer =
        problem_.has_batch_inner() ? std::ssize(form_.batch) : 0;  // axes that follow the boxes'
    std::rotate(counts.begin(), counts.begin() + outer, counts.begin() + outer + 1);
    te::Indices place = te::unflatten(loop::Writer::task(), counts);
    std::rotate(place.begin(), place.begin() + 1, place.begin() + outer + 1);
    for (Expr& index : place) index = writer_.hoist(index);

    at_ = te::pair_up(form_.batch, std::span(place).first(form_.batch.size()));
    box_number_ = place[place.size() - (knobs_.boxes_inner ? 1 : 2)];
    box_ = geometry_.boxes.ranges(writer_, box_number_);
    for (size_t i = 0; i < box_.size(); ++i) {
      const int64_t most = geometry_.boxes.capacity()[i];
      sides_.push_back(geometry_.boxes.is_fixed()
                           ? Expr(most)
                           : writer_.let("side", clamp(box_[i].end - box_[i].begin, 1, most)));
    }
    const std::vector<Range> columns =
        geometry_.panel_blocks.ranges(writer_, place[place.size() - (knobs_.boxes_inner ? 2 : 1)]);
    for (size_t i = 0; i < problem_.outer_columns.size(); ++i)
      at_[problem_.outer_columns[i]] = columns[i].begin;
    panel_range_ = columns.back();

    // What the task before this one staged is still there, if it had the same rows or the same panels.
    const Expr outer_moved = loop::Writer::is_first_task() || equal(place.back(), 0);
    has_new_rows_ = knobs_.boxes_inner ? te::boolean(true) : outer_moved;
    has_new_panels_ = knobs_.boxes_inner || blocks == 1
                          ? loop::Writer::is_first_task() || equal(box_number_, 0)
                          : te::boolean(true);
  }

  void stage_whole_depth() {
    for (const int axis : form_.reduced) taps_[axis] = {0, problem_.dim(axis)};
    stage(te::boolean(false));
  }

  void stage_block() {
    for (size_t level = 0; level < depth_.size(); ++level) {
      const int axis = form_.reduced[level];
      const int64_t turn = level + 1 == depth_.size() ? geometry_.depth_unit * problem_.group_of(axis) : 1;
      const Expr end = writer_.hoist(min(depth_[level].end * turn, problem_.dim(axis)));
      taps_[axis] = {depth_[level].begin * turn, end};
      if (level + 1 < depth_.size()) depth_[level].end = end;  // the block of an empty depth is empty
    }
    stage(Expr(1) < blocks_);
  }

  void stage(const Expr& has_new_taps) {
    if (geometry_.left_copy) {
      writer_.when(has_new_taps || has_new_rows_, [&] {
        problem_.staging.fill(writer_, geometry_.left_copy.value(), left_copy_, box_, taps_, at_);
      });
    }
    right_->stage(writer_, at_, taps_, has_new_taps || has_new_panels_);
  }

  void each_panel(const loop::PieceBody& body) {
    loop::split(writer_, problem_.dim(problem_.column), geometry_.width, panel_range_, loop::Rest::Masked,
                body);
  }

  /// The full tiles of the box, then those with one row fewer.
  void each_band(const std::function<void(const Band&)>& body) {
    if (!geometry_.boxes.is_fixed()) return each_band_of_any_box(body);
    const int64_t full = geometry_.tile_rows;
    const int64_t usual = geometry_.boxes.points_in_box();
    const int64_t last = geometry_.boxes.points_in_last_box();
    const auto by_box = [&](const auto& count) -> Expr {
      if (count(usual) == count(last)) return count(usual);
      return writer_.hoist(select(geometry_.boxes.is_last_box(box_number_), count(last), count(usual)));
    };
    const auto spare = [&](int64_t rows) { return rows - geometry_.tiles_in(rows) * (full - 1); };
    const Expr full_tiles = by_box([&](int64_t rows) { return std::max<int64_t>(spare(rows), 0); });
    writer_.loop(0, full_tiles,
                 [&](const Expr& number) { body(make_band(number, number * full, full, std::nullopt)); });

    const auto has_short = [&](int64_t rows) { return rows % full != 0; };
    if (!has_short(usual) && !has_short(last)) return;
    // In a box too small even for short tiles, the last tile computes its last row more than once.
    // It is stored once, as the result may overwrite what the epilogue reads.
    std::optional<Expr> last_row;
    if (spare(usual) < 0 || spare(last) < 0) last_row = by_box([](int64_t rows) { return rows - 1; });
    writer_.loop(full_tiles, by_box([&](int64_t rows) { return geometry_.tiles_in(rows); }),
                 [&](const Expr& number) {
                   body(make_band(number, number * (full - 1) + full_tiles, full - 1, last_row));
                 });
  }

  /// The same, for a box whose sides are known only when running.
  void each_band_of_any_box(const std::function<void(const Band&)>& body) {
    const int64_t full = geometry_.tile_rows;
    const Expr rows = writer_.let("rows", rows_in_box());
    const Expr tiles = writer_.hoist(floor_div(rows + (full - 1), full));
    // Few rows cannot be shared among tiles of two sizes without waste, so there is code for each size.
    if (problem_.has_few_open_rows) {
      const Expr least = writer_.let("least", floor_div(rows, tiles));
      const Expr longer = writer_.let("longer", mod(rows, tiles));
      return writer_.loop(0, tiles, [&](const Expr& number) {
        const Expr first = writer_.let("first", number * least + min(number, longer));
        const Expr count = writer_.let("count", least + select(number < longer, 1, 0));
        for (int64_t size = 1; size <= full; ++size)
          writer_.when(equal(count, size), [&] { body(make_band(number, first, size, std::nullopt)); });
      });
    }
    const Expr full_tiles = writer_.hoist(max(rows - tiles * (full - 1), 0));
    writer_.loop(0, full_tiles,
                 [&](const Expr& number) { body(make_band(number, number * full, full, std::nullopt)); });
    if (full == 1) return;
    const Expr last_row = writer_.hoist(rows - 1);
    writer_.loop(full_tiles, tiles, [&](const Expr& number) {
      body(make_band(number, number * (full - 1) + full_tiles, full - 1, last_row));
    });
  }

  Band make_band(const Expr& number, const Expr& first, int64_t count, const std::optional<Expr>& last_row) {
    const size_t cut = first_long_side();
    Band band{number, first, {}, last_row};
    for (int64_t i = 0; i < count; ++i) {
      if (i > 0 && !geometry_.boxes.is_fixed() && cut + 1 < sides_.size()) {
        band.rows.push_back(
            row_after(band.rows.back(), cut, last_row ? first + i <= *last_row : te::boolean(true)));
        continue;
      }
      band.rows.push_back(place_of(writer_.hoist(last_row && i > 0 ? min(first + i, *last_row) : first + i)));
    }
    return band;
  }

  size_t first_long_side() const {
    return std::ranges::find_if(sides_, [](const Expr& side) { return side != 1; }) - sides_.begin();
  }

  /// Of the row with this number in the box.
  te::Indices place_of(const Expr& row) {
    const size_t cut = first_long_side();
    te::Indices place(cut);
    for (size_t axis = cut; axis < sides_.size(); ++axis) {
      const Expr quotient = floor_div(
          row, std::accumulate(sides_.begin() + axis + 1, sides_.end(), Expr(1), std::multiplies()));
      place.push_back(writer_.hoist(axis == cut ? quotient : mod(quotient, sides_[axis])));
    }
    return place;
  }

  /// The next place in the box if that `exists`, or else the same. It spares divisions by the sides.
  te::Indices row_after(te::Indices place, size_t cut, const Expr& exists) {
    Expr carry = select(exists, 1, 0);
    for (size_t axis = sides_.size() - 1; axis > cut; --axis) {
      const Expr next = place[axis] + carry;
      place[axis] = writer_.hoist(select(next < sides_[axis], next, 0));
      carry = select(next < sides_[axis], 0, 1);
    }
    place[cut] = writer_.let("line", place[cut] + carry);
    return place;
  }

  te::Substitution with_row(te::Substitution at, const te::Indices& row) const {
    for (size_t i = 0; i < row.size(); ++i) at[form_.rows[i]] = box_[i].begin + row[i];
    return at;
  }

  /// Writes `body` for each vector of a tile. It gets the row, the column in the panel, and the total's slot.
  void each_vector(const Band& band, const Piece& columns,
                   const std::function<void(size_t, const Expr&, const Expr&)>& body) {
    for (size_t row = 0; row < band.rows.size(); ++row) {
      loop::vectorize(writer_, columns, lanes_,
                      [&](const Expr& lane) { body(row, lane, lane + row * geometry_.width); });
    }
  }

  /// A long epilogue is written once, in a loop over the rows. Storing the totals for that costs it next to
  /// nothing, and a copy for each row would be most of the code to compile.
  void write_epilogue(const Band& band, const Piece& columns, const Piece& padded) {
    constexpr double kLongEpilogue = 16;  // operations: an exponential is, and a requantisation is not
    const int64_t rows = std::ssize(band.rows);
    if (rows > 2 && problem_.epilogue_cost.operations >= kLongEpilogue && !te::is_narrow(problem_.kernel)) {
      if (!stored_totals_) stored_totals_ = writer_.memory_like(products_, totals_.type, "stored");
      const Array stored = *stored_totals_;
      each_vector(band, padded,
                  [&](size_t, const Expr&, const Expr& slot) { writer_.store(stored, slot, totals_[slot]); });
      const Expr end =
          band.last_row ? writer_.let("end", clamp(*band.last_row - band.first + 1, 1, rows)) : rows;
      return writer_.loop(0, end, [&](const Expr& row) {
        finish_row(place_of(writer_.hoist(band.first + row)), columns, stored, row);
      });
    }
    for (int64_t row = 0; row < rows; ++row) {
      const Expr is_new = band.last_row && row > 0 ? band.first + row <= *band.last_row : te::boolean(true);
      writer_.when(is_new, [&] { finish_row(band.rows[row], columns, totals_, row); });
    }
  }

  void finish_row(const te::Indices& place, const Piece& columns, const Array& totals, const Expr& row) {
    const bool may_widen =
        problem_.column == form_.axes.back() && knobs_.streams < 2 && products_.type != DType::F64;
    const int64_t lanes = may_widen ? epilogue_lanes(problem_.kernel, problem_.target) : lanes_;
    const Expr address = problem_.kernel.output.address(te::as_indices(form_.axes));
    loop::vectorize(writer_, columns, lanes, [&](const Expr& lane) {
      te::Substitution at = with_row(at_, place);
      at[problem_.column] = right_->column(columns.number, lane);
      writer_.store(writer_.output(), te::substitute(address, at),
                    form_.finish(at, totals[lane + row * geometry_.width]));
    });
  }

  void write_tile(const Band& band, const Piece& columns) {
    const Expr& panel = columns.number;
    // Panels are padded to whole vectors, so only the epilogue needs narrow ones.
    const Piece padded{panel, columns.start, round_up(columns.size, lanes_), round_up(columns.size, lanes_)};
    const auto partial = [&](size_t row, const Expr& lane) {
      return ((band.first + row) * geometry_.panel_blocks.most_points() + panel - panel_range_.begin) *
                 geometry_.width +
             lane;
    };
    // Each block of the depth starts from zero, so that its terms are not rounded to the size of all before.
    const auto so_far = [&](size_t row, const Expr& lane, const Expr& slot) {
      return partials_[partial(row, lane)] + te::cast(partials_.type, totals_[slot]);
    };
    const auto keep_first = [&](size_t row, const Expr& lane, const Expr& slot) {
      writer_.store(partials_, partial(row, lane), te::cast(partials_.type, totals_[slot]));
    };
    const auto keep_more = [&](size_t row, const Expr& lane, const Expr& slot) {
      writer_.store(partials_, partial(row, lane), so_far(row, lane, slot));
    };
    const auto add_kept = [&](size_t row, const Expr& lane, const Expr& slot) {
      writer_.store(totals_, slot, te::cast(totals_.type, so_far(row, lane, slot)));
    };

    form_.block_term ? write_weight_blocks(band, columns, padded) : write_products(band, padded, at_);
    writer_.when(
        equal(block_, Expr(blocks_ - 1)),
        [&] {
          writer_.when(Expr(1) < blocks_, [&] { each_vector(band, padded, add_kept); });
          write_epilogue(band, columns, padded);
        },
        [&] {
          writer_.when(
              equal(block_, 0), [&] { each_vector(band, padded, keep_first); },
              [&] { each_vector(band, padded, keep_more); });
        });
  }

  /// Leaves in `products_` the sums over the product axes. `at` has the value of any reduced axis before
  /// those.
  void write_products(const Band& band, const Piece& columns, const te::Substitution& at) {
    const auto each_slot = [&](const loop::Writer::Body& body) {
      each_vector(band, columns, [&](size_t, const Expr&, const Expr& slot) { body(slot); });
    };
    each_slot([&](const Expr& slot) { writer_.store(products_, slot, te::constant(products_.type, 0)); });
    sum_.write(each_slot, [&] {
      in_short_sums_if(problem_.has_short_blocks(), band, columns,
                       [&] { write_steps(band, columns, at, form_.block_axes); });
    });
  }

  /// Like `each_vector`, for the vectors that the steps add to.
  void each_sum(const Band& band, const Piece& columns,
                const std::function<void(size_t, const Expr&, const Expr&)>& body) {
    for (size_t row = 0; row < band.rows.size(); ++row) {
      loop::vectorize(writer_, columns.size * sums_in_lane_, lanes_ * sums_in_lane_, [&](const Expr& lane) {
        body(row, lane, lane + row * geometry_.width * sums_in_lane_);
      });
    }
  }

  /// Writes `steps`. If short sums `end` with them, it clears those first, and then adds them to the
  /// products.
  void in_short_sums_if(bool end, const Band& band, const Piece& columns,
                        const std::function<void()>& steps) {
    if (!knobs_.short_sums || !end) return steps();
    each_sum(band, columns, [&](size_t, const Expr&, const Expr& slot) {
      writer_.store(sums_, slot, te::constant(sums_.type, 0));
    });
    steps();
    const Expr half = writer_.step_of_dot(sums_in_lane_);
    each_vector(band, columns, [&](size_t, const Expr&, const Expr& slot) {
      writer_.store(products_, slot,
                    te::dot(products_[slot], sums_[slot * sums_in_lane_ + half], te::constant(sums_.type, 1),
                            half, sums_in_lane_));
    });
  }

  /// Adds up the terms of the blocks of weights.
  void write_weight_blocks(const Band& band, const Piece& columns, const Piece& padded) {
    each_vector(band, padded, [&](size_t, const Expr&, const Expr& slot) {
      writer_.store(totals_, slot, te::constant(totals_.type, 0));
    });
    std::vector<Range> blocks;
    for (size_t level = 0; level < form_.block_axes; ++level) blocks.push_back(turns_of(level));
    loop::nest(writer_, blocks, [&](const te::Indices& block) {
      te::Substitution at = at_;
      at.merge(te::pair_up(std::span(form_.reduced).first(block.size()), block));
      if (knobs_.streams > 0) right_->stream_scales(writer_, at, columns.number);
      write_products(band, padded, at);
      add_block_terms(band, problem_.right_packed() ? padded : columns, at);
    });
  }

  /// A store to memory would make the next term load its scales again. So integers, whose terms are a large
  /// part of their work, store only when all are done.
  void add_block_terms(const Band& band, const Piece& columns, const te::Substitution& at) {
    const Array sums = is_float(products_.type)
                           ? totals_
                           : writer_.registers(totals_.type, geometry_.tile_rows * geometry_.width);
    each_vector(band, columns, [&](size_t row, const Expr& lane, const Expr& slot) {
      const Expr term =
          right_->in_panel(form_.block_term.value(), with_row(at, band.rows[row]), columns.number, lane);
      const auto with_products = [&](const Expr& node) {
        return node.op() == te::Op::Read ? products_[slot] : node;
      };
      writer_.store(sums, slot, totals_[slot] + te::rewrite(term, with_products));
    });
    each_vector(band, columns,
                [&](size_t, const Expr&, const Expr& slot) { writer_.store(totals_, slot, sums[slot]); });
  }

  /// Of the loop over a reduced axis, within the block of the depth.
  Range turns_of(size_t level) const {
    if (level < depth_.size()) return depth_[level];
    return {0, ceil_div(problem_.steps_along(form_.reduced[level]),
                        level + 1 == form_.reduced.size() ? knobs_.unroll : 1)};
  }

  /// The loops over the reduced axes from `level` on.
  void write_steps(const Band& band, const Piece& columns, te::Substitution at, size_t level) {
    const int axis = form_.reduced[level];
    const auto descend = [&](const Expr& value) {
      at[axis] = value;
      write_steps(band, columns, at, level + 1);
    };
    const auto write_turn = [&](const Piece& steps) {
      in_short_sums_if(!problem_.has_short_blocks(), band, columns, [&] {
        for (int64_t step = 0; step < steps.size; ++step) {
          at[axis] = (steps.start + step) * factors_.dot.depth;
          if (knobs_.prefetch && step == 0) write_prefetches(band, columns.number, at, steps.size);
          if (knobs_.streams > 0) right_->stream_weights(writer_, at, columns.number, step, steps.size);
          write_step(band, columns, at);
        }
      });
    };
    sum_.each_block(level - form_.block_axes, turns_of(level), [&](const Range& turns) {
      if (level + 1 == form_.reduced.size())
        return loop::split(writer_, problem_.steps_along(axis), knobs_.unroll, turns, loop::Rest::Singly,
                           write_turn);
      const bool is_whole = turns.begin == 0 && turns.end == problem_.dim(axis);
      if (!is_whole || !problem_.selects_bits(axis)) return writer_.loop(turns.begin, turns.end, descend);
      for (int64_t value = 0; value < problem_.extent(axis); ++value)
        descend(value);  // so shifts are constant
    });
  }

  /// `at` has the first position of the step's group.
  void write_step(const Band& band, const Piece& columns, te::Substitution at) {
    const int64_t depth = problem_.dot_for(knobs_).depth;
    const Expr any_lane = te::var(kAnyLane);
    const Expr column = knobs_.short_sums ? floor_div(any_lane, sums_in_lane_) : any_lane;
    Expr& position = at[form_.reduced.back()];
    position = position + (knobs_.short_sums ? mod(any_lane, sums_in_lane_) * depth + step_ : step_);

    std::vector<Expr> lefts;
    for (const te::Indices& row : band.rows) {
      lefts.push_back(writer_.simplify(
          geometry_.left_copy
              ? left_copy_[Staging::address(*geometry_.left_copy, row, counted_from(taps_, at))]
              : te::substitute(factors_.left, with_row(at, row))));
    }
    const Expr rights = writer_.simplify(right_->value(at, columns.number, column));
    each_sum(band, columns, [&](size_t row, const Expr& lane, const Expr& slot) {
      const Expr left = knobs_.short_sums ? te::substitute(lefts[row], {{kAnyLane, lane}}) : lefts[row];
      const Expr right = te::substitute(rights, {{kAnyLane, lane}});
      const Expr total = sums_[slot];
      writer_.store(sums_, slot,
                    depth > 1 ? te::dot(total, left, right, step_, depth)
                              : total + te::cast(total.type(), left) * te::cast(total.type(), right));
    });
    writer_.fence();
  }

  /// What a step loads of the packed weights.
  int64_t step_elements() const {
    return geometry_.width * right_->packings().at(problem_.packed.front().id()).group;
  }

  /// The most that a step prefetches. Where a symbol decides the rows, a run may have a few times fewer
  /// tiles.
  int64_t fastest_pace() const {
    const int64_t rows = geometry_.boxes.points_in_box();
    return ceil_div(step_elements(),
                    geometry_.tiles_in(geometry_.boxes.is_fixed() ? rows : ceil_div(rows, 2)));
  }

  /// So that the tiles of a box fetch one panel among them. If they went further, memory would idle later.
  Expr pace() {
    if (geometry_.boxes.is_fixed()) return fastest_pace();
    const Expr tiles = floor_div(rows_in_box() - 1, geometry_.tile_rows) + 1;
    return writer_.let("pace", min(floor_div(Expr(step_elements() - 1), tiles) + 1, fastest_pace()));
  }

  Expr rows_in_box() const {
    return std::accumulate(sides_.begin(), sides_.end(), Expr(1), std::multiplies());
  }

  /// Each tile fetches its share of the next panel's block of weights, at an even pace over its steps.
  void write_prefetches(const Band& band, const Expr& panel, const te::Substitution& at, int64_t steps) {
    const Array weights = writer_.input(problem_.packed.front().id());
    int64_t lines = geometry_.block_depth;  // of the block: a line is what one step loads
    te::Substitution start = at;
    for (const int axis : form_.reduced) {
      start[axis] = axis == form_.reduced.front()
                        ? depth_.front().begin * (geometry_.depth_unit * problem_.group_of(axis))
                        : 0;
      if (!problem_.selects_bits(axis)) continue;
      if (axis != form_.reduced.back() && at.at(axis) != 0) return;
      lines /= problem_.steps({&axis, 1});
      if (axis == form_.reduced.back()) steps = 1;
    }
    const int64_t fastest = fastest_pace();
    const Expr done =
        floor_div(right_->address(weights.id, at, panel, 0) - right_->address(weights.id, start, panel, 0),
                  step_elements());
    const Expr address =
        right_->address(weights.id, start, panel + 1, 0) + (band.number * lines + done) * pace_;
    for (int64_t offset = 0; offset < steps * fastest; offset += kCacheLine / size_of(weights.type))
      writer_.prefetch(weights, address + offset);
  }

  static constexpr int kAnyLane = -1;  // no variable of the function has this number

  const Problem& problem_;
  const te::Contraction& form_;
  const Factors& factors_;
  const te::Program& program_;
  Knobs knobs_;
  Geometry geometry_;
  Dim blocks_;  // of the depth
  int64_t lanes_;
  loop::Writer writer_;
  Array products_;  // the sums of a tile's products
  Array totals_;    // the same, unless the weights are in blocks
  loop::LongSum sum_;
  int64_t sums_in_lane_;  // each takes its own part of a group
  Array sums_;            // what the steps add to: the products, unless the sums are short
  Expr step_;             // within a dot
  Array left_copy_;
  std::unique_ptr<RightFactor> right_;
  Array partials_;
  std::optional<Array> stored_totals_;

  // The task.
  te::Substitution at_;  // its batch and outer column axes
  Expr box_number_;
  std::vector<Range> box_;
  te::Indices sides_;  // by which its rows are numbered
  Range panel_range_;
  Expr has_new_rows_;
  Expr has_new_panels_;
  Expr pace_;  // the elements that a step prefetches

  // The block of the depth.
  Expr block_;
  std::vector<Range> depth_;  // the turns of the outer loops over it
  Taps taps_;                 // what is staged
};

}  // namespace

Lowered lower(const Problem& problem, const Knobs& knobs) { return Lowering(problem, knobs).run(); }

}  // namespace sureshot::cpu::contraction
