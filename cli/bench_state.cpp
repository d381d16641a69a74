#include "cli/bench_state.h"

#include <algorithm>

#include "artifact/state.h"
#include "cli/bench_inputs.h"
#include "runtime/client/outputs.h"
#include "support/error.h"

namespace sureshot::cli {
namespace {

/// Of one run that fills a state. It bounds the memory of that run's outputs.
constexpr int64_t kMostRows = 256;

bool has_length(const artifact::Manifest& manifest) {
  return std::ranges::any_of(manifest.state.tensors, &KeptTensor::has_length);
}

/// The sizes of the runs that lead up to the timed one. They are its own, but for the three that count rows:
/// the state's length, the rows that a run appends, and their sum, as in a mask.
class Filling {
 public:
  Filling(const artifact::Manifest& manifest, std::span<const int64_t> timed)
      : symbols_(manifest.symbols), timed_(timed) {
    const std::span kept = manifest.state.tensors;
    for (size_t i = 0; i < kept.size(); ++i) {
      const Shape& input = kept_inputs(manifest)[i].shape;
      for (int axis = 0; axis < input.size(); ++axis) {
        const bool is_length = kept[i].has_length && axis == kept[i].row_axis;
        (is_length ? lengths_ : widths_).merge(symbols_in(input[axis]));
      }
      if (!kept[i].has_length) continue;
      before_ = input[kept[i].row_axis];
      after_ = kept_outputs(manifest)[i].shape[kept[i].row_axis];
    }
    if (length() > 0 && is_set_by_run(after_, manifest))
      refuse("--dim: a run's values decide the state's next length, so bench cannot fill it");
    if (length() > 0 && appended() <= 0)
      refuse("--dim: these sizes do not make a run append to the state, so bench cannot fill it");
  }

  int64_t length() const { return before_.evaluate(timed_); }
  int64_t length_after(std::span<const int64_t> symbols) const { return after_.evaluate(symbols); }

  /// Of a run that appends as many rows as the model takes, or else as many as the timed one.
  std::vector<int64_t> symbols_at(int64_t filled) const {
    for (int64_t rows = std::min(length() - filled, kMostRows); rows > appended(); rows /= 2) {
      std::vector<int64_t> values = symbols_at(filled, rows);
      if (are_in_range(values) && length_after(values) == filled + rows) return values;
    }
    return symbols_at(filled, appended());
  }

 private:
  int64_t appended() const { return length_after(timed_) - length(); }

  std::vector<int64_t> symbols_at(int64_t filled, int64_t rows) const {
    std::vector<int64_t> values(timed_.begin(), timed_.end());
    for (int i = 0; i < values.size(); ++i) {
      if (widths_.contains(i)) continue;
      if (timed_[i] == appended()) values[i] = rows;
      if (timed_[i] == length() + appended()) values[i] = filled + rows;
      if (lengths_.contains(i)) values[i] = filled;
    }
    for (size_t i = 0; i < values.size(); ++i) {
      if (const std::optional<Dim>& equals = symbols_[i].equals) values[i] = equals->evaluate(values);
    }
    return values;
  }

  bool are_in_range(std::span<const int64_t> values) const {
    return std::ranges::equal(symbols_, values, [](const Symbol& symbol, int64_t value) {
      const auto [least, most] = symbol.range;
      return symbol.from_data || (least <= value && value <= most && (value - least) % symbol.step == 0);
    });
  }

  std::span<const Symbol> symbols_;
  std::span<const int64_t> timed_;
  std::set<int> lengths_;
  std::set<int> widths_;  // the symbols of the state's other axes, which no run may change
  Dim before_;
  Dim after_;
};

}  // namespace

void BenchState::fill(std::span<const int64_t> symbols) {
  const Filling filling(manifest_, symbols);
  length_ = filling.length();
  for (int64_t filled = 0; filled < length_;) {
    const std::vector<int64_t> sizes = filling.symbols_at(filled);
    std::vector<Array> inputs = seeded_inputs(model_, manifest_, sizes);
    client::run_allocating(model_, as_tensors(inputs), get());
    filled = std::max(filled + 1, filling.length_after(sizes));
  }
  rewind();
}

void BenchState::rewind() {
  if (!has_length(manifest_)) return;
  client::check(length_ > 0 ? sureshot_truncate_state(get(), length_) : sureshot_reset_state(get()));
}

}  // namespace sureshot::cli
