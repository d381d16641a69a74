#include "codegen/llvm/dot.h"

#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <algorithm>
#include <bit>

#include "loop/dots.h"
#include "support/error.h"
#include "target/extensions.h"

namespace sureshot::codegen {
namespace {

using llvm::Value;
using namespace llvm::Intrinsic;  // NOLINT(google-build-using-namespace): the table is all such names

/// LLVM's intrinsics for an instruction, on vectors of 16, 32 and 64 bytes.
struct Spelling {
  std::string_view name;
  std::array<ID, 3> intrinsics;
  DType element;  ///< of the vectors as which they take the factors
};

constexpr auto kSpellings = std::to_array<Spelling>({
    {"vpdpbusd", {x86_avx512_vpdpbusd_128, x86_avx512_vpdpbusd_256, x86_avx512_vpdpbusd_512}, DType::I32},
    {"vpdpwssd", {x86_avx512_vpdpwssd_128, x86_avx512_vpdpwssd_256, x86_avx512_vpdpwssd_512}, DType::I32},
    {"vpmaddwd", {x86_sse2_pmadd_wd, x86_avx2_pmadd_wd, x86_avx512_pmaddw_d_512}, DType::I16},
    {"vpmaddubsw", {x86_ssse3_pmadd_ub_sw_128, x86_avx2_pmadd_ub_sw, x86_avx512_pmaddubs_w_512}, DType::I8},
    {"vdpbf16ps",
     {x86_avx512bf16_dpbf16ps_128, x86_avx512bf16_dpbf16ps_256, x86_avx512bf16_dpbf16ps_512},
     DType::BF16},
    {"sdot", {aarch64_neon_sdot}, DType::I8},
    {"usdot", {aarch64_neon_usdot}, DType::I8},
    {"bfdot", {aarch64_neon_bfdot}, DType::BF16},
});

/// A factor: its bits, and the type of its elements.
struct Factor {
  Value* bits;
  DType type;
};

class DotEmitter {
 public:
  DotEmitter(Builder& builder, const Target& target, int64_t bytes)
      : b_(builder), target_(target), bytes_(bytes) {}

  Value* emit(const te::Expr& dot, Value* total, Factor left, Factor right) {
    const auto instruction = loop::instruction_for(dot, dots_of(target_));
    if (!instruction || !has_registers()) return emit_portably(dot, total, left, right);
    if (left.type != instruction->first) std::swap(left, right);
    if (instruction->name == "vpmaddwd") return b_.CreateAdd(total, multiply_pairs(left.bits, right.bits));
    if (instruction->name != "vpmaddubsw")
      return call(instruction->name, total->getType(), {total}, left.bits, right.bits);
    Value* pairs = call("vpmaddubsw", vector_of(DType::I16), {}, left.bits, right.bits);
    if (instruction->total == DType::I16) return b_.CreateAdd(total, pairs);
    return b_.CreateAdd(total, multiply_pairs(pairs, llvm::ConstantInt::get(pairs->getType(), 1)));
  }

 private:
  bool has(std::string_view feature) const { return has_feature(target_, feature); }

  bool has_registers() const {
    return bytes_ == 16 || (bytes_ == 32 && has("avx2")) || (bytes_ == 64 && has("avx512bw"));
  }

  llvm::Type* vector_of(DType type) const {
    return llvm::FixedVectorType::get(type == DType::BF16 ? b_.getBFloatTy() : type_of(b_, type),
                                      bytes_ / size_of(type));
  }

  Value* call(std::string_view name, llvm::Type* result, std::vector<Value*> args, Value* first,
              Value* second) {
    const auto* spelling = std::ranges::find(kSpellings, name, &Spelling::name);
    CHECK(spelling != kSpellings.end()) << name;
    for (Value* factor : {first, second})
      args.push_back(b_.CreateBitCast(factor, vector_of(spelling->element)));
    return b_.CreateIntrinsic(result, spelling->intrinsics.at(std::countr_zero<uint64_t>(bytes_ / 16)), args);
  }

  Value* multiply_pairs(Value* left, Value* right) {
    return call("vpmaddwd", vector_of(DType::I32), {}, left, right);
  }

  /// One of the elements within each `wide` integer of a factor, as a number of that width.
  Value* part_of(const Factor& factor, DType wide, int64_t part) {
    const int64_t bits = 8 * size_of(factor.type);
    const int64_t spare = 8 * size_of(wide) - bits;
    Value* highest = b_.CreateShl(b_.CreateBitCast(factor.bits, vector_of(wide)), spare - part * bits);
    if (is_signed(factor.type)) return b_.CreateAShr(highest, spare);
    Value* lowest = b_.CreateLShr(highest, spare);
    return factor.type == DType::BF16 ? b_.CreateBitCast(b_.CreateShl(lowest, spare), vector_of(DType::F32))
                                      : lowest;
  }

  Value* emit_portably(const te::Expr& dot, Value* total, const Factor& left, const Factor& right) {
    const DType wide = dot.type() == DType::I16 ? DType::I16 : DType::I32;
    if (dot.id() == 4 && has("sse2") && has_registers()) {
      for (const int64_t part : {0, 1}) {
        Value* products = multiply_pairs(part_of(left, DType::I16, part), part_of(right, DType::I16, part));
        total = b_.CreateAdd(total, products);
      }
      return total;
    }
    for (int64_t part = 0; part < dot.id(); ++part) {
      Value* x = part_of(left, wide, part);
      Value* y = part_of(right, wide, part);
      total = is_float(left.type) ? b_.CreateIntrinsic(fmuladd, {x->getType()}, {x, y, total})
                                  : b_.CreateAdd(total, b_.CreateMul(x, y));
    }
    return total;
  }

  Builder& b_;
  const Target& target_;
  int64_t bytes_;  // of each vector
};

}  // namespace

Value* emit_dot(Builder& builder, const Target& target, const te::Expr& dot, Value* total, Value* left,
                Value* right) {
  const auto bytes = static_cast<int64_t>(total->getType()->getPrimitiveSizeInBits() / 8);
  return DotEmitter(builder, target, bytes)
      .emit(dot, total, {left, dot.arg(1).type()}, {right, dot.arg(2).type()});
}

}  // namespace sureshot::codegen
