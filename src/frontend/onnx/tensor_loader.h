#pragma once

#include <filesystem>
#include <map>

#include "frontend/onnx/proto.h"
#include "frontend/typed.h"
#include "ops/block_weights.h"

namespace sureshot::onnx {

/// NumPy's name for a `TensorProto.DataType`, whether Sureshot has the type or not. Refuses an unknown
/// number.
std::string_view type_name(int64_t data_type);

/// The element type that `TensorProto.DataType` gives this number. Refuses one that Sureshot lacks, by name.
DType element_type(int64_t data_type);

/// Makes constants of a model's tensors, without copying those that are stored as they lie in memory.
class TensorLoader {
 public:
  /// External data lies beside `model`, which is empty for one that has no file.
  TensorLoader(Builder& builder, std::filesystem::path model) : builder_(builder), model_(std::move(model)) {}

  /// A tensor in a loop's body, or in a function, is one constant however often it is loaded. One of int4 or
  /// uint4 gives its bytes.
  frontend::Typed load(const TensorProto& tensor);

  /// What such bytes stand for. Nothing for any other tensor.
  std::optional<ops::Packed> packed(const Tensor& tensor) const;
  /// Refuses such bytes, by the name of their type.
  void require_plain(const Tensor& tensor, std::string_view name) const;

 private:
  Bytes external_bytes(const TensorProto& tensor, size_t expected_size);
  const Bytes& external_file(std::string_view location);

  Builder& builder_;
  std::filesystem::path model_;
  std::map<std::filesystem::path, Bytes> files_;
  std::map<const TensorProto*, frontend::Typed> loaded_;
  std::map<ValueId, ops::Packed> packed_;
};

}  // namespace sureshot::onnx
