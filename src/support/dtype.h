#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sureshot {

/// The type of a tensor's elements. A bool takes one byte, 0 or 1. F16 and BF16 are only stored: arithmetic
/// on them is done in F32.
enum class DType : uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64, F16, BF16 };

int64_t size_of(DType type);
constexpr bool is_float(DType type) { return type >= DType::F32; }
constexpr bool is_half(DType type) { return type >= DType::F16; }
constexpr bool is_signed(DType type) { return type >= DType::I8 && type <= DType::I64; }

/// NumPy's name for the type, such as "float32".
std::string_view name_of(DType type);
std::optional<DType> dtype_named(std::string_view name);

}  // namespace sureshot
