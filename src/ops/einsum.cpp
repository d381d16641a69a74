#include "ops/einsum.h"

#include <algorithm>
#include <cctype>

#include "ops/axes.h"
#include "ops/require.h"
#include "support/misfit.h"
#include "te/visit.h"

namespace sureshot::ops {
namespace {

/// A letter for each axis. Those that "..." stands for are negative, counted from its end.
using Labels = std::vector<int>;

struct Factor {
  Tensor tensor;
  Labels labels;
};

std::optional<Labels> parse_term(std::string_view term, int unnamed) {
  const size_t dots = term.find("...");
  Labels labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == dots) {
      for (int axis = -unnamed; axis < 0; ++axis) labels.push_back(axis);
      i += 2;
    } else if (std::isalpha(static_cast<unsigned char>(term[i])) == 0) {
      return std::nullopt;
    } else {
      labels.push_back(term[i]);
    }
  }
  return labels;
}

class Equation {
 public:
  Equation(std::string_view given, const std::vector<Tensor>& operands) {
    std::string text(given);
    std::erase(text, ' ');
    const auto require = [&](bool holds) {
      if (!holds) refuse_shapes("the equation {:?} does not fit its {} operands", given, operands.size());
    };
    const size_t arrow = text.find("->");
    std::string_view terms = std::string_view(text).substr(0, arrow);
    require(std::ranges::count(terms, ',') + 1 == operands.size());

    std::map<int, int> uses;
    for (const Tensor& operand : operands) {
      const std::string_view term = terms.substr(0, terms.find(','));
      terms.remove_prefix(std::min(term.size() + 1, terms.size()));
      const auto labels = parse_term(term, operand.rank() + 3 - static_cast<int>(term.size()));
      require(labels && labels->size() == operand.rank());
      factors_.push_back({operand, labels.value()});
      for (int axis = 0; axis < operand.rank(); ++axis) {
        const int label = labels.value()[axis];
        ++uses[label];
        extents_[label] = broadcast_shapes(operand.builder(), {extents_.emplace(label, 1).first->second},
                                           {operand.dim(axis)})[0];
      }
    }
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) result_.push_back(label);
    }
    if (arrow == std::string::npos) return;
    const auto named = parse_term(text.substr(arrow + 2), uses.empty() ? 0 : -uses.begin()->first);
    require(named.has_value());
    result_ = named.value();
    for (const int label : result_) require(uses.contains(label) && std::ranges::count(result_, label) == 1);
  }

  Tensor evaluate() const {
    if (factors_.size() == 1) return contract(factors_, result_);
    Factor product = factors_.front();
    for (size_t next = 1; next < factors_.size(); ++next) {
      const std::vector pair{product, factors_[next]};
      Labels kept = labels_of(pair);
      const Labels later = labels_of(std::span(factors_).subspan(next + 1));
      std::erase_if(kept, [&](int label) { return !contains(later, label) && !contains(result_, label); });
      if (next + 1 == factors_.size()) kept = result_;
      product = {contract(pair, kept), kept};
    }
    return product.tensor;
  }

 private:
  static Labels labels_of(std::span<const Factor> factors) {
    Labels all;
    for (const Factor& factor : factors) {
      for (const int label : factor.labels) {
        if (!contains(all, label)) all.push_back(label);
      }
    }
    return all;
  }

  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const int label : labels) shape.push_back(extents_.at(label));
    return shape;
  }

  Tensor contract(std::span<const Factor> factors, const Labels& kept) const {
    Labels summed = labels_of(factors);
    std::erase_if(summed, [&](int label) { return contains(kept, label); });
    const auto term = [&](const te::Indices& at, const te::Indices& r) {
      te::Substitution index = te::pair_up(kept, at);
      index.merge(te::pair_up(summed, r));
      std::optional<te::Expr> product;
      for (const auto& [tensor, labels] : factors) {
        te::Indices from;
        for (const int label : labels) from.push_back(index.at(label));
        const te::Expr element = tensor(broadcast_indices(tensor.shape(), from));
        product = product ? *product * element : element;
      }
      return product.value();
    };
    Builder& builder = factors.front().tensor.builder();
    const Tensor result = builder.reduce(
        shape_of(kept), summed.empty() ? te::Reducer::None : te::Reducer::Sum, shape_of(summed), term);
    if (factors.size() > 1) builder.set_order(result, axes_between(0, result.rank()));
    return result;
  }

  std::vector<Factor> factors_;
  std::map<int, Dim> extents_;
  Labels result_;
};

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  for (const Tensor& operand : operands) {
    require_number(operand);
    require_same_type(operands.front(), operand);
  }
  return Equation(equation, operands).evaluate();
}

}  // namespace sureshot::ops
