#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "codegen/llvm/arithmetic.h"
#include "loop/ir.h"
#include "target/target.h"

namespace sureshot::codegen {

/// Emits expressions and stores. Inside a vector statement, a value that is the same in all lanes stays a
/// scalar, and an address decides whether an access is contiguous, strided or a gather.
class ExpressionEmitter {
 public:
  /// `buffers` holds the address of each of the function's buffers; `status` is the kernel's argument.
  ExpressionEmitter(Builder& builder, const Target& target, const loop::Function& function,
                    std::vector<llvm::Value*> buffers, llvm::Value* status);

  void bind(int variable, llvm::Value* value) { variables_[variable] = value; }
  /// Works out each of the function's symbols, once.
  void bind_symbols(llvm::Value* symbols);
  void enter_vector(const loop::Vector& vector);
  void leave_vector() { enter_vector({-1, 1}); }

  llvm::Value* emit(const te::Expr& expr);
  /// In a function with symbols, the same number with its origin hidden. LLVM steps through addresses only if
  /// it may compute their parts again elsewhere, and it may not divide by a symbol there.
  llvm::Value* opaque(llvm::Value* index);
  llvm::Value* address(int buffer, const te::Expr& index);
  void store(const loop::Store& store);

 private:
  /// The lanes' addresses: `first + lane * stride`, or a vector of them if there is no stride.
  struct Access {
    llvm::Value* first;
    std::optional<int64_t> stride;
    llvm::Type* element;
    llvm::Align alignment;
  };

  llvm::Value* value_of(const te::Expr& expr);
  llvm::Value* compute(const te::Expr& expr);
  llvm::Value* emit_load(const te::Expr& load);
  llvm::Value* emit_guard(const te::Expr& guard);
  llvm::Value* emit_checked(const te::Expr& checked);
  llvm::Value* emit_arm(const te::Expr& arm, llvm::Value* mask);
  llvm::Value* emit_factor(const te::Expr& factor, const te::Expr& dot);
  llvm::Value* emit_groups(const te::Expr& load, const te::Expr& dot);
  llvm::Value* emit_registers(const Access& from, int64_t element_bytes);
  llvm::Value* emit_shuffle(const te::Expr& load);
  llvm::Value* emit_every_other(const Access& from);
  llvm::Value* if_wanted(const te::Expr& load, llvm::Value* address, llvm::Value* mask);
  llvm::Value* emit_near(const Access& from, llvm::Value* mask);
  llvm::Value* emit_lane_test(const te::Expr& test);
  llvm::Value* emit_if_wanted(const te::Expr& arm, llvm::Value* mask);

  llvm::Value* pointer(int buffer, const te::Expr& index);
  Access access(int buffer, const te::Expr& index);
  llvm::Value* lane_pointer(const Access& access, int64_t lane);
  llvm::Value* lane_pointers(const Access& access);
  llvm::Value* both(llvm::Value* mask, llvm::Value* other);
  llvm::Value* lane_numbers(int64_t stride);
  llvm::Value* widen(llvm::Value* value);
  std::vector<llvm::Value*> alike(std::span<const te::Expr> exprs);

  Builder& b_;
  const Target& target_;
  const loop::Function& function_;
  std::vector<llvm::Value*> buffers_;
  llvm::Value* status_;
  std::map<int, llvm::Value*> variables_;
  int lane_ = -1;
  int64_t lanes_ = 1;
  std::unordered_map<te::Expr, llvm::Value*> symbols_;
  llvm::Value* active_ = nullptr;                     // the lanes of the vector that exist; null for all
  llvm::Value* mask_ = nullptr;                       // the lanes that guards leave active; null for all
  std::unordered_map<te::Expr, llvm::Value*> known_;  // within one statement
};

/// The type in memory, where a bool is a byte.
llvm::Type* stored_type_of(Builder& builder, DType type);

llvm::BasicBlock* new_block(Builder& builder);

}  // namespace sureshot::codegen
