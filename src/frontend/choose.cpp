#include "frontend/choose.h"

#include <algorithm>

#include "frontend/parts.h"

namespace sureshot::frontend {
namespace {

/// The results of both arms, of which sequences may need a common form before they can be merged.
class Forms {
 public:
  explicit Forms(Builder& builder) : builder_(builder), first_symbol_(builder.graph().symbols.size()) {}

  Tensors parts_of_first(Objects results) {
    last_ = conform(std::move(results));
    return parts_of(last_);
  }

  /// If the forms differ, it notes common ones for the next attempt, and this one is of no use.
  Tensors parts_of_second(Objects results) {
    results = conform(std::move(results));
    if (!last_.empty() && results.size() != last_.size())
      refuse("one arm has {} results, and the other {}", last_.size(), results.size());
    for (size_t i = 0; i < last_.size(); ++i) {
      if (have_one_form(last_[i], results[i])) continue;
      shapes_[i] = shape_for_both(last_[i], results[i], first_symbol_);
      have_changed = true;
    }
    if (!have_changed) last_ = std::move(results);
    return parts_of(last_);
  }

  Objects made_of(const Tensors& parts) const { return with_parts(last_, parts); }
  void begin_attempt() {
    last_.clear();
    have_changed = false;
  }

  bool have_changed = false;

 private:
  Objects conform(Objects results) {
    shapes_.resize(std::max(shapes_.size(), results.size()));
    for (size_t i = 0; i < results.size(); ++i) results[i] = in_form(builder_, results[i], shapes_[i]);
    return results;
  }

  Builder& builder_;
  size_t first_symbol_;
  std::vector<std::optional<ItemShape>> shapes_;
  Objects last_;
};

}  // namespace

Objects Chooser::choose(const Tensor& condition, const Arm& then, const Arm& otherwise) {
  Builder& builder = condition.builder();
  const Dim truth = decide(truth_of(condition));
  if (truth.is_constant()) return truth == 0 ? otherwise() : then();
  const std::string source = builder.source();
  try {
    return merge(builder, truth, then, otherwise);
  } catch (const RanksDiffer& error) {
    builder.set_source(source);
    builder.specialize(condition);
    if (const auto known = builder.known_elements(condition))
      return known->front().cast(DType::Bool).integer == 0 ? otherwise() : then();
    if (builder.depends_on_inputs(condition))
      refuse("{}; its condition depends on the values of the model's inputs", error.what());
    const bool holds = guess(truth);
    require_truth(builder, truth, holds,
                  fmt::format("it is compiled only for sizes at which its condition is {}, since {}", holds,
                              error.what()));
    return holds ? then() : otherwise();
  }
}

Dim Chooser::decide(const Dim& truth) const {
  if (std::ranges::count(truths_, truth) > 0) return 1;
  return std::ranges::count(truths_, 1 - truth) > 0 ? 0 : truth;
}

Objects Chooser::merge(Builder& builder, const Dim& truth, const Arm& then, const Arm& otherwise) {
  const Builder::Mark start = builder.mark();
  for (Forms forms(builder);; builder.rewind(start)) {
    forms.begin_attempt();
    const Tensors parts = branch(
        builder, truth, [&] { return forms.parts_of_first(enter(builder, truth, then)); },
        [&] { return forms.parts_of_second(enter(builder, 1 - truth, otherwise)); });
    if (!forms.have_changed) return forms.made_of(parts);
  }
}

/// A wrong guess inside an arm must be found here, or the arm would pass for one that cannot run.
Objects Chooser::enter(Builder& builder, const Dim& truth, const Arm& arm) {
  Objects results;
  truths_.push_back(truth);
  try {
    guesses_.search(builder, [&] { results = arm(); });
  } catch (const UserError&) {
    truths_.pop_back();
    throw;
  }
  truths_.pop_back();
  return results;
}

bool Chooser::guess(const Dim& truth) {
  const bool is_usual = truth.typical() > 0;
  const std::string name =
      fmt::format("{} in {}", to_string(is_usual ? truth : 1 - truth), to_string(truths_));
  return is_usual != guesses_.is_reversed(name);
}

}  // namespace sureshot::frontend
