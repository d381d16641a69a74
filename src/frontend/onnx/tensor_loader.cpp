#include "frontend/onnx/tensor_loader.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "support/arithmetic.h"
#include "support/external_data.h"
#include "support/mapped_file.h"

namespace sureshot::onnx {
namespace {

namespace fs = std::filesystem;

/// Indexed by `TensorProto.DataType`.
constexpr auto kTypeNames = std::to_array<std::string_view>(
    {"undefined",      "float32",    "uint8",          "int8",       "uint16",    "int16",
     "int32",          "int64",      "string",         "bool",       "float16",   "float64",
     "uint32",         "uint64",     "complex64",      "complex128", "bfloat16",  "float8e4m3fn",
     "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",
     "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2"});

Bytes from_integers(const std::vector<int64_t>& integers, DType type) {
  if (is_half(type)) return from_integers(integers, DType::U16);
  if (is_float(type)) refuse("its type is {}, but it holds integers", name_of(type));
  const size_t size = size_of(type);
  std::vector<std::byte> bytes(integers.size() * size);
  for (size_t i = 0; i < integers.size(); ++i)
    te::Scalar::of_integer(type, integers[i]).write(&bytes[i * size]);
  return Bytes(std::move(bytes));
}

Bytes inline_bytes(const TensorProto& tensor, DType type) {
  if (!tensor.integers.empty()) return from_integers(tensor.integers, type);
  if (tensor.pieces.size() == 1) return tensor.pieces.front();
  std::vector<std::byte> joined;
  for (const Bytes& piece : tensor.pieces)
    joined.insert(joined.end(), piece.span().begin(), piece.span().end());
  return Bytes(std::move(joined));
}

size_t parse_size(const TensorProto::Entry& entry) {
  size_t size = 0;
  const std::string_view text = entry.value;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || stop != text.data() + text.size()) {
    refuse(R"(the {} of its external data, "{}", is not a number of bytes)", entry.key, text);
  }
  return size;
}

}  // namespace

std::string_view type_name(int64_t data_type) {
  if (data_type < 0 || data_type >= std::ssize(kTypeNames))
    refuse("the element type {} is unknown", data_type);
  return kTypeNames[data_type];
}

DType element_type(int64_t data_type) {
  const std::optional<DType> type = dtype_named(type_name(data_type));
  if (!type) refuse("the element type {} is not supported", type_name(data_type));
  return *type;
}

frontend::Typed TensorLoader::load(const TensorProto& tensor) {
  if (const auto known = loaded_.find(&tensor); known != loaded_.end()) return known->second;
  const std::string_view name = type_name(tensor.data_type);
  const bool is_packed = name == "int4" || name == "uint4";
  const DType type = is_packed ? DType::U8 : element_type(tensor.data_type);
  const Shape shape(tensor.dims.begin(), tensor.dims.end());
  if (std::ranges::any_of(tensor.dims, [](int64_t dim) { return dim < 0; })) {
    refuse("its shape {} has a negative dimension", to_string(shape));
  }
  const Shape stored = is_packed ? Shape{ceil_div(element_count(shape), 2)} : shape;
  const size_t size = checked_mul(element_count(stored).value(), size_of(type));
  const Bytes bytes = tensor.is_external ? external_bytes(tensor, size) : inline_bytes(tensor, type);
  const frontend::Typed value = frontend::add_constant(builder_, type, stored, bytes);
  if (is_packed) packed_.emplace(value.tensor.id(), ops::Packed{value.tensor, shape, 4, name == "int4"});
  return loaded_.emplace(&tensor, value).first->second;
}

std::optional<ops::Packed> TensorLoader::packed(const Tensor& tensor) const {
  const auto found = packed_.find(tensor.id());
  return found == packed_.end() ? std::nullopt : std::optional(found->second);
}

void TensorLoader::require_plain(const Tensor& tensor, std::string_view name) const {
  if (const std::optional<ops::Packed> codes = packed(tensor)) {
    refuse(R"("{}": the element type {} is supported only in the constants of DequantizeLinear and )"
           "GatherBlockQuantized",
           name, codes->is_signed ? "int4" : "uint4");
  }
}

Bytes TensorLoader::external_bytes(const TensorProto& tensor, size_t expected_size) {
  std::string_view location;
  size_t offset = 0;
  size_t length = 0;
  for (const TensorProto::Entry& entry : tensor.external_data) {
    if (entry.key == "location") location = entry.value;
    if (entry.key == "offset") offset = parse_size(entry);
    if (entry.key == "length") length = parse_size(entry);
  }
  if (length == 0) length = expected_size;  // as good as none, to ONNX Runtime
  const Bytes& file = external_file(location);
  if (offset > file.size() || length > file.size() - offset) {
    refuse(R"(its {} bytes at offset {} run past the end of "{}", which has {}; that file may be truncated)",
           length, offset, location, file.size());
  }
  return file.slice(offset, length);
}

const Bytes& TensorLoader::external_file(std::string_view location) {
  if (location.empty() || location.find('\0') != std::string_view::npos) {
    refuse("its external data has no valid location");
  }
  if (model_.empty()) refuse(R"(its data is in the file "{}", so give the model as a path)", location);
  const fs::path relative = fs::path(location).lexically_normal();
  if (const auto known = files_.find(relative); known != files_.end()) return known->second;
  if (!is_beside_model(model_, relative))
    refuse(R"(its external data, "{}", must lie under the model's folder)", location);
  try {
    return files_[relative] = map_file(model_.parent_path() / relative);
  } catch (const UserError& error) {
    refuse("its external data must be kept beside the model: {}", error.what());
  }
}

}  // namespace sureshot::onnx
