#include <algorithm>
#include <set>

#include "graph/control.h"
#include "support/limits.h"

namespace sureshot {
namespace {

using Body = std::function<Trip(const Dim& trip, const Tensors& carried)>;
using Axis = std::pair<size_t, int>;  // of one of the carried tensors

/// The value to pick schedules for, of a size that changes from trip to trip.
constexpr int64_t kUsualSize = 32;
/// A limit above this, on a loop that a condition may end, stands for none: exporters write INT32_MAX.
constexpr int64_t kMostPlannedTrips = 1 << 16;

bool is_view(const Node& node) {
  const te::Stage& stage = node.program.stages.back();
  return stage.reducer == te::Reducer::None && stage.body.op() == te::Op::Load && node.inputs.size() == 1;
}

/// One attempt at a loop, in which the `changing` axes of the carried tensors are symbols.
class Attempt {
 public:
  Attempt(Builder& builder, const Loop& loop, std::set<Axis>& changing)
      : builder_(builder),
        script_(builder.script()),
        loop_(loop),
        changing_(changing),
        first_value_(builder.graph().size()),
        first_symbol_(static_cast<int>(builder.graph().symbols.size())),
        segment_before_(script_.segment()) {}

  /// Nothing if it has found more axes that change.
  std::optional<Tensors> run(const Body& body) && {
    const std::string source = builder_.source();
    const int counter = add_counter();
    const Dim trip = builder_.dim_of(counter);
    const Tensors carried = carry_in();
    script_.end_segment();

    const Builder::Mark start = builder_.mark();
    script_.begin_block(trip);
    const Trip given = body(trip, carried);
    builder_.set_source(source);
    if (!carry_on(carried, given.carried)) return std::nullopt;
    Tensors results = carried;
    for (const Tensor& row : given.rows) results.push_back(collect(row, trip));

    Dim condition = loop_.count - trip;
    if (loop_.starts) {
      const int goes_on = builder_.add_symbol({0, 1});
      set(goes_on, *loop_.starts, given.goes_on);
      condition = lesser(condition, builder_.dim_of(goes_on));
    }
    set(counter, 0, trip + 1);
    Script statements = script_.end_block();
    statements.push_back({next_});
    script_.add({initial_});
    script_.add({Repeat{condition, std::move(statements)}});
    builder_.forget_sizes_since(start);
    keep_invariants(start.script.effects);
    return results;
  }

 private:
  int add_counter() {
    const Dim& count = loop_.count;
    const bool is_open = count.is_open() || (loop_.starts && count.most() > kMostPlannedTrips);
    const int64_t usual = loop_.starts ? std::min(count.typical(), kUsualSize) : count.typical();
    return builder_.add_symbol({0, std::max<int64_t>(count.most(), 1)},
                               is_open ? std::optional(usual) : std::nullopt);
  }

  void set(int symbol, const Dim& initial, const Dim& next) {
    initial_.values.emplace_back(symbol, initial);
    next_.values.emplace_back(symbol, next);
  }

  /// Of a size that changes: its symbol's range takes this for granted.
  void require_in_range(const Dim& size) {
    builder_.require_at_most(
        size, limits::kSize,
        fmt::format("a size that it carries is too large: the most is {}", limits::kSize));
  }

  Tensors carry_in() {
    Tensors carried;
    for (const Tensor& initial : loop_.carried) {
      Shape shape = initial.shape();
      for (int axis = 0; axis < initial.rank(); ++axis) {
        const Axis which(carried.size(), axis);
        if (!changing_.contains(which)) continue;
        require_in_range(shape[axis]);
        symbols_[which] =
            builder_.add_symbol({0, limits::kSize}, std::max(shape[axis].typical(), kUsualSize));
        shape[axis] = builder_.dim_of(symbols_[which]);
      }
      carried.push_back(builder_.variable(initial.type(), shape));
      builder_.add_effect(initial, {.segment = script_.segment(), .variable = carried.back().id()});
    }
    return carried;
  }

  bool carry_on(const Tensors& carried, const Tensors& next) {
    if (next.size() != carried.size())
      refuse("its body carries {} values, not {}", next.size(), carried.size());
    for (size_t i = 0; i < next.size(); ++i) {
      if (next[i].type() != carried[i].type() || next[i].rank() != carried[i].rank()) {
        refuse("it carries {} {} into its body, and {} {} out", name_of(carried[i].type()),
               to_string(carried[i].shape()), name_of(next[i].type()), to_string(next[i].shape()));
      }
      for (int axis = 0; axis < next[i].rank(); ++axis) {
        if (next[i].dim(axis) != carried[i].dim(axis)) changing_.emplace(i, axis);
      }
      if (next[i].id() != carried[i].id()) assign(next[i], {.variable = carried[i].id()});
    }
    for (const auto& [which, symbol] : symbols_) {
      const auto [i, axis] = which;
      require_in_range(next[i].dim(axis));
      set(symbol, loop_.carried[i].dim(axis), next[i].dim(axis));
    }
    return changing_.size() == symbols_.size();
  }

  /// Without a trip, a size that only a trip would decide is 0.
  Tensor collect(const Tensor& row, const Dim& trip) {
    Shape shape{loop_.starts ? trip : greater(loop_.count, 0)};
    for (const Dim& size : row.shape()) {
      const std::set<int> used = symbols_in(size);
      shape.push_back(size);
      if (used.empty() || *used.rbegin() < first_symbol_) continue;
      const int symbol = builder_.add_symbol({0, std::max<int64_t>(size.most(), 1)},
                                             size.is_open() ? std::optional(size.typical()) : std::nullopt);
      set(symbol, 0, size);
      shape.back() = builder_.dim_of(symbol);
      builder_.require_equal(trip * shape.back(), trip * size, "its trips give results of different shapes");
    }
    const Tensor rows = builder_.variable(row.type(), shape);
    assign(row, {.variable = rows.id(), .row = trip});
    return rows;
  }

  /// All assignments of a trip happen as if at once, so a variable is copied before another takes it.
  void assign(const Tensor& value, Effect effect) {
    effect.segment = script_.segment();
    const bool is_variable = builder_.graph()[value.id()].is_variable();
    builder_.add_effect(is_variable ? builder_.compute(value.shape(), value) : value, std::move(effect));
  }

  /// What the body reads from before the loop would else move into it, where it is needed. Views cost nothing
  /// there, and constants will be folded.
  void keep_invariants(size_t first_effect) {
    std::vector<ValueId> pending;
    for (const Port& port : script_.effects().subspan(first_effect)) pending.push_back(port.value);
    for (std::set<ValueId> seen; !pending.empty();) {
      const Tensor value(builder_, pending.back());
      pending.pop_back();
      const Node* node = builder_.graph()[value.id()].node();
      if (node == nullptr || builder_.is_known(value) || !seen.insert(value.id()).second) continue;
      if (value.id() >= first_value_ || is_view(*node)) {
        pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
      } else {
        builder_.add_effect(value, {.segment = segment_before_});
      }
    }
  }

  Builder& builder_;
  ScriptWriter& script_;
  const Loop& loop_;
  std::set<Axis>& changing_;
  ValueId first_value_;
  int first_symbol_;
  int segment_before_;
  std::map<Axis, int> symbols_;
  SetSymbols initial_;
  SetSymbols next_;
};

}  // namespace

Tensors repeat(Builder& builder, const Loop& loop, const Body& body) {
  const Builder::Mark start = builder.mark();
  for (std::set<Axis> changing;; builder.rewind(start)) {
    try {
      if (std::optional<Tensors> results = Attempt(builder, loop, changing).run(body))
        return *std::move(results);
    } catch (const UserError&) {
      builder.rewind(start);
      throw;
    }
  }
}

}  // namespace sureshot
