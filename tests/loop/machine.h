#pragma once

#include <map>
#include <vector>

#include "loop/ir.h"
#include "support/error.h"
#include "support/overloaded.h"
#include "te/interpreter.h"

namespace sureshot::loop {

/// Runs a CPU's function one statement at a time. Buffers begin as zeros, and an index outside one throws.
class Machine {
 public:
  explicit Machine(Function function, std::vector<int64_t> symbols = {})
      : function_(std::move(function)), symbols_(std::move(symbols)) {
    for (const Buffer& buffer : function_.buffers) memory_.emplace_back(buffer.elements);
  }

  /// Takes the first buffers' elements, and returns the output's.
  std::vector<double> run(const std::vector<std::vector<double>>& buffers = {}) {
    std::ranges::copy(buffers, memory_.begin());
    variables_[Function::kFirstTask] = 0;
    for (int64_t task = 0; task < function_.tasks.evaluate(symbols_); ++task) {
      bind(Function::kTask, task);
      execute(function_.body);
    }
    return memory_[function_.output];
  }

 private:
  /// The writer simplifies by the ranges, so a value outside its own would make that wrong.
  void bind(int variable, int64_t value) {
    if (const auto range = function_.ranges.find(variable); range != function_.ranges.end())
      CHECK(value >= range->second.min && value <= range->second.max) << "i" << variable << " is " << value;
    variables_[variable] = value;
  }

  void execute(const Block& block) {
    for (const Statement& statement : block) execute(statement);
  }

  void execute(const Statement& statement) {
    std::visit(Overloaded{[&](const For& s) {
                            for (int64_t i = index(s.begin), end = index(s.end); i < end; ++i) {
                              bind(s.variable, i);
                              execute(s.body);
                            }
                          },
                          [&](const Vector& s) {
                            for (const Statement& store : s.body) {
                              for (int64_t lane = 0; lane < index(s.active.value_or(s.lanes)); ++lane) {
                                bind(s.variable, lane);
                                execute(store);
                              }
                            }
                          },
                          [&](const Let& s) { bind(s.variable, index(s.value)); },
                          [&](const If& s) { execute(index(s.condition) != 0 ? s.then : s.otherwise); },
                          [&](const Store& s) {
                            memory_[s.buffer].at(index(s.index)) = value(s.value).cast(DType::F64).real;
                          },
                          [](const auto&) {}},
               statement);
  }

  int64_t index(const Expr& expr) const { return value(expr).integer; }

  te::Scalar value(const Expr& expr) const {
    switch (expr.op()) {
      case te::Op::Const: return expr.value();
      case te::Op::Var: return {.integer = variables_.at(expr.id())};
      case te::Op::Symbol: return {.integer = Dim(expr.atom()).evaluate(symbols_)};
      case te::Op::Load: return te::Scalar::of_real(expr.type(), memory_[expr.id()].at(index(expr.arg(0))));
      default:
        std::vector<te::Scalar> args;
        for (const Expr& arg : expr.args()) args.push_back(value(arg));
        return te::evaluate(expr.op(), expr.type(), args);
    }
  }

  Function function_;
  std::vector<int64_t> symbols_;
  std::vector<std::vector<double>> memory_;
  std::map<int, int64_t> variables_;
};

}  // namespace sureshot::loop
