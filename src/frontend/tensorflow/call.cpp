#include "frontend/tensorflow/call.h"

#include <array>

namespace sureshot::tensorflow {

DType element_type(TypeProto type) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"undefined", "float32", "float64",    "int32",   "uint8",    "int16",   "int8",     "string",
       "complex64", "int64",   "bool",       "qint8",   "quint8",   "qint32",  "bfloat16", "qint16",
       "quint16",   "uint16",  "complex128", "float16", "resource", "variant", "uint32",   "uint64"});
  if (type.number < 0 || type.number >= std::ssize(kNames))
    refuse("the element type {} is not supported", type.number);
  const std::optional<DType> known = dtype_named(kNames[type.number]);
  if (!known) refuse("the element type {} is not supported", kNames[type.number]);
  return *known;
}

Call::Call(const NodeDef& node, Operands operands, std::optional<Tensor> when)
    : Operands(std::move(operands)), Attributes(node.attributes), when_(when) {
  // These repeat the operands' types and number, or are hints to TensorFlow itself.
  ignore({"N", "U", "Index", "dtype", "use_cudnn_on_gpu", "grad_a", "grad_b", "grad_x", "grad_y"});
  for (const AttrValue& attribute : node.attributes) {
    if (attribute.name.starts_with('_') || attribute.name.starts_with('T')) ignore({attribute.name});
  }
}

DType Call::type(std::string_view name, DType otherwise) {
  const std::optional<TypeProto> given = find<TypeProto>(name);
  return given ? element_type(*given) : otherwise;
}

}  // namespace sureshot::tensorflow
