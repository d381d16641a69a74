#pragma once

#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "frontend/onnx/proto.h"
#include "graph/builder.h"
#include "ops/axes.h"
#include "support/error.h"

namespace sureshot::onnx {

class TensorLoader;

using Integers = std::vector<int64_t>;

/// One node, as its converter sees it.
///
/// It notes which inputs and attributes are read, and `finish` refuses the rest. So whatever a converter
/// does not know of is an error rather than a wrong number.
class Call {
 public:
  Call(const NodeProto& node, int64_t opset, std::vector<std::optional<Tensor>> inputs, Builder& builder,
       TensorLoader& loader);

  int64_t opset() const { return opset_; }
  Builder& builder() const { return builder_; }
  size_t output_count() const { return node_.outputs.size(); }
  bool has_output(size_t i) const { return i < output_count() && !node_.outputs[i].empty(); }

  Tensor input(size_t i);
  std::optional<Tensor> optional_input(size_t i);
  /// All inputs of a variadic operator: one or more.
  std::vector<Tensor> inputs();

  // Inputs that decide a shape, and so must follow from constants.
  std::vector<te::Scalar> known_input(size_t i);
  te::Scalar known_scalar(size_t i);
  Integers known_integers(size_t i);
  /// Likewise, for dimensions: none is negative.
  Shape known_shape(size_t i);

  /// `T` is a type that `AttributeProto` can hold.
  template <typename T>
  std::optional<T> find(std::string_view name) {
    const AttributeProto* attribute = take(name);
    if (attribute == nullptr) return std::nullopt;
    if (const T* value = std::get_if<T>(&attribute->value)) return *value;
    refuse(R"(the attribute "{}" has the wrong type)", name);
  }

  template <typename T>
  T required(std::string_view name) {
    if (const std::optional<T> value = find<T>(name)) return *value;
    refuse(R"(the attribute "{}" is missing)", name);
  }

  int64_t integer(std::string_view name, int64_t otherwise) {
    return find<int64_t>(name).value_or(otherwise);
  }
  bool flag(std::string_view name, bool otherwise = false) { return integer(name, otherwise ? 1 : 0) != 0; }
  double real(std::string_view name, float otherwise) { return find<float>(name).value_or(otherwise); }
  std::optional<Tensor> tensor(std::string_view name);
  /// The attribute "axis", resolved for `x`.
  int axis(const Tensor& x, int64_t otherwise) {
    return ops::resolve_axis(integer("axis", otherwise), x.rank());
  }

  /// What a string attribute stands for. The first option is the default.
  template <typename T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> options) {
    const std::string_view chosen = find<std::string_view>(name).value_or(options.begin()->first);
    for (const auto& [text, meaning] : options) {
      if (text == chosen) return meaning;
    }
    refuse(R"({} = "{}" is not supported)", name, chosen);
  }

  /// An optional list that was the attribute `name` until, in `since`, it became input `i`.
  std::optional<Integers> moved_integers(std::string_view name, int64_t since, size_t i);

  /// Accepts attributes that cannot change the result.
  void ignore(std::initializer_list<std::string_view> names);
  void finish() const;

 private:
  const AttributeProto* take(std::string_view name);

  const NodeProto& node_;
  int64_t opset_;
  std::vector<std::optional<Tensor>> inputs_;
  Builder& builder_;
  TensorLoader& loader_;
  std::vector<bool> input_was_read_;
  std::vector<bool> attribute_was_read_;
};

/// Integers as dimensions. Refuses a negative one.
Shape as_shape(const Integers& values);

}  // namespace sureshot::onnx
