#pragma once

#include <variant>

#include "frontend/typed.h"
#include "graph/control.h"

/// ONNX's sequences and TensorFlow's lists. A graph has neither: the importer holds each as a few tensors.
namespace sureshot::frontend {

/// Items of any shapes, whose number is known.
struct Listed {
  Tensors items;
};

/// Items of one shape, along a first axis.
struct Stacked {
  Tensor rows;
};

/// Items that differ in size along one axis, and lie end to end along it.
struct Cut {
  Tensor whole;
  int axis = 0;
  Tensor ends;  ///< of each item, as int64
};

/// Items that are all zeros, of a shape that the first to be written will show.
struct Reserved {
  Dim length;
};

struct Sequence {
  /// How stacked rows came from others, which lets a loop collect them without carrying them all.
  struct Write {
    Tensor rows_before;
    Dim position;
    Tensor item;
  };

  DType type = DType::F32;  ///< as the model declares it
  std::variant<Listed, Stacked, Cut, Reserved> form;
  std::optional<Write> last_write;
};

/// What a name in a model stands for.
using Object = std::variant<Typed, Sequence>;
using Objects = std::vector<Object>;

/// Each refuses the other kind. `what` names the object.
const Typed& as_tensor(const Object& object, std::string_view what);
const Sequence& as_sequence(const Object& object, std::string_view what);

/// With nothing in place of each sequence.
std::vector<std::optional<Typed>> tensors_among(const std::vector<std::optional<Object>>& objects);

/// The shape of a sequence's items.
struct ItemShape {
  Shape sizes;
  std::optional<int> ragged;  ///< the axis along which they differ; its size here means nothing
};

/// Nothing if no item shows it.
std::optional<ItemShape> item_shape_of(const Sequence& sequence);
/// One that holds the items of both.
std::optional<ItemShape> common_shape(const std::optional<ItemShape>& a, const std::optional<ItemShape>& b);
/// The same items as `Cut` if the shape is ragged, and else as `Stacked`.
Sequence packed(Builder& builder, const Sequence& sequence, const ItemShape& shape);

Dim length_of(const Sequence& sequence);
/// The items along a new first axis. A run fails if their shapes differ.
Tensor stacked(const Sequence& sequence);
/// The items end to end.
Tensor joined(const Sequence& sequence, int64_t axis);

/// A position is an integer tensor of one element. A negative one counts from the end, and one that is out of
/// range fails the run. Where it is optional, the default is the end.
/// @{
Tensor item_at(const Sequence& sequence, const Tensor& position);
Sequence with_item_set(const Sequence& sequence, const Tensor& position, const Tensor& item);
Sequence with_item_added(const Sequence& sequence, const std::optional<Tensor>& position, const Tensor& item);
Sequence with_item_erased(const Sequence& sequence, const std::optional<Tensor>& position);
/// @}

}  // namespace sureshot::frontend
