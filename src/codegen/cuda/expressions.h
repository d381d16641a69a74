#pragma once

#include <unordered_map>
#include <vector>

#include "codegen/cuda/text.h"
#include "loop/ir.h"

namespace sureshot::codegen::cuda {

std::string type_name(DType type);

/// An expression in C++.
struct Code {
  enum Precedence : uint8_t { kChoice, kOr, kAnd, kComparison, kSum, kProduct, kUnary, kPrimary };

  std::string text;
  Precedence precedence = kPrimary;
  bool is_int = false;  ///< an index that is computed in 32 bits, which is several times cheaper on a GPU

  /// The text, as an operand of something that binds at least so tightly.
  std::string within(Precedence outer) const { return precedence < outer ? "(" + text + ")" : text; }
};

/// Writes expressions. A node with several readers gets a line of its own before the one that uses it.
class ExpressionWriter {
 public:
  ExpressionWriter(const loop::Function& function, std::vector<std::string> buffer_names, Text& text)
      : function_(function), buffer_names_(std::move(buffer_names)), text_(text) {}

  Code write(const te::Expr& expr);

  /// Names a variable, and returns its declaration, such as "int row".
  std::string declare(int variable);
  /// Writes a line for each of the function's symbols.
  void declare_symbols();
  const std::string& name_of(int variable) const { return variables_.at(variable).text; }
  const std::string& buffer_name(int buffer) const { return buffer_names_[buffer]; }

  /// Loads that have been made already, until this is cleared.
  std::unordered_map<te::Expr, Code> loaded;

 private:
  bool fits_int(const te::Expr& index) const;
  Code value_of(const te::Expr& expr);
  Code compute(const te::Expr& expr);
  Code choose(const te::Expr& expr);
  Code convert(const te::Expr& cast);
  Code real(const te::Expr& expr);
  Code integer(const te::Expr& expr);
  Code call(const std::string& function, std::span<const te::Expr> args);
  Code infix(const te::Expr& a, const char* sign, const te::Expr& b, Code::Precedence precedence);

  const loop::Function& function_;
  std::vector<std::string> buffer_names_;
  Text& text_;
  std::map<int, Code> variables_;
  std::unordered_map<te::Expr, Code> symbols_;
  std::unordered_map<te::Expr, int> readers_;  // in the present root
  std::unordered_map<te::Expr, Code> known_;
};

}  // namespace sureshot::codegen::cuda
