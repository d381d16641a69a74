#include "loop/ir.h"

#include <fmt/format.h>

#include <array>
#include <set>

#include "support/error.h"
#include "support/overloaded.h"
#include "te/visit.h"

namespace sureshot::loop {
namespace {

class Verifier {
 public:
  explicit Verifier(const Function& function) : function_(function) {}

  /// `bound` are the variables that are in scope for this block alone.
  void check(const Block& block, std::vector<int> bound = {}) {
    for (const int variable : bound) bind(variable);
    for (const Statement& statement : block) {
      CHECK(lane_ < 0 || std::holds_alternative<Store>(statement)) << "a vector holds only stores";
      std::visit(Overloaded{
                     [&](const For& s) {
                       check(s.end - s.begin);
                       check(s.condition.value_or(0));
                       if (s.unrolled) unrolled_.insert(s.variable);
                       check(s.body, {s.variable});
                     },
                     [&](const Vector& s) {
                       check(s.active.value_or(0));
                       lane_ = s.variable;
                       check(s.body, {s.variable});
                       lane_ = -1;
                     },
                     [&](const Let& s) {
                       check(s.value);
                       bind(bound.emplace_back(s.variable));
                     },
                     [&](const If& s) {
                       check(s.condition);
                       check(s.then);
                       check(s.otherwise);
                     },
                     [&](const Store& s) {
                       check(te::load(s.buffer, s.value.type(), {s.index}));
                       check(s.value);
                     },
                     [&](const Prefetch& s) { check(s.index); },
                     [](const Fence&) {},
                     [&](const Call& s) {
                       for (const Expr& arg : s.args) check(arg);
                     },
                 },
                 statement);
    }
    for (const int variable : bound) scope_.erase(variable);
  }

 private:
  void bind(int variable) { CHECK(scope_.insert(variable).second) << "i" << variable << " is bound twice"; }

  void check(const Expr& root) {
    if (root.op() == te::Op::Dot) return check_dot(root);
    CHECK(!root.has(te::Op::Read)) << "a stage is read in " << to_string(root);
    te::visit(root, te::Op::Var, [&](const Expr& node) {
      CHECK(scope_.contains(node.id())) << "i" << node.id() << " is not in scope";
    });
    te::visit(root, te::Op::Load, [&](const Expr& node) {
      const Buffer& buffer = function_.buffers.at(node.id());
      CHECK(node.args().size() == 1 && node.type() == buffer.type) << to_string(node);
      if (buffer.place < Buffer::Place::Registers) return;
      for (const int variable : te::variables_in(node))
        CHECK(variable == lane_ || unrolled_.contains(variable)) << to_string(node);
      const Interval range = te::bounds_of(node.arg(0), function_.ranges).value();
      CHECK(range.min >= 0 && range.max < buffer.elements) << to_string(node);
    });
  }

  void check_dot(const Expr& dot) {
    check(dot.arg(0));
    unrolled_.insert(dot.arg(3).id());
    CHECK(lane_ >= 0) << to_string(dot);
    bind(dot.arg(3).id());
    for (const Expr& factor : dot.args().subspan(1, 2)) {
      CHECK_EQ(size_of(factor.type()) * dot.id(), size_of(dot.type())) << to_string(dot);
      check(factor);
    }
    scope_.erase(dot.arg(3).id());
  }

  const Function& function_;
  std::set<int> scope_;
  int lane_ = -1;
  std::set<int> unrolled_;
};

std::string to_string(const Call& call) {
  constexpr std::array kNames{"run",
                              "barrier",
                              "shuffle_xor",
                              "arrive",
                              "clear_fragment",
                              "load_fragment",
                              "multiply_fragments",
                              "store_fragment",
                              "start_copy",
                              "end_group",
                              "await_groups",
                              "pack",
                              "load_words",
                              "load_matrices",
                              "load_transposed",
                              "multiply",
                              "await_previous",
                              "release_next"};
  std::vector<std::string> args;
  for (const Expr& arg : call.args) args.push_back(to_string(arg));
  return fmt::format("{}({})", kNames.at(static_cast<size_t>(call.intrinsic)), fmt::join(args, ", "));
}

void print(const Block& block, int depth, std::string& text) {
  const auto line = [&](const std::string& content) { text += std::string(2 * depth, ' ') + content + "\n"; };
  const auto nest = [&](const std::string& head, const Block& body) {
    line(head + ":");
    print(body, depth + 1, text);
  };
  for (const Statement& statement : block) {
    std::visit(
        Overloaded{
            [&](const For& s) {
              const std::string condition = s.condition ? ", while " + to_string(*s.condition) : "";
              nest(fmt::format("for i{} in {} .. {}{}", s.variable, to_string(s.begin), to_string(s.end),
                               condition),
                   s.body);
            },
            [&](const Vector& s) {
              const std::string active = s.active ? ", up to " + to_string(*s.active) : "";
              nest(fmt::format("vector i{} of {}{}", s.variable, s.lanes, active), s.body);
            },
            [&](const Let& s) { line(fmt::format("i{} = {}", s.variable, to_string(s.value))); },
            [&](const If& s) {
              nest("if " + to_string(s.condition), s.then);
              if (!s.otherwise.empty()) nest("else", s.otherwise);
            },
            [&](const Store& s) {
              line(fmt::format("x{}[{}] = {}", s.buffer, to_string(s.index), to_string(s.value)));
            },
            [&](const Prefetch& s) { line(fmt::format("prefetch x{}[{}]", s.buffer, to_string(s.index))); },
            [&](const Fence&) { line("fence"); },
            [&](const Call& s) { line(to_string(s)); },
        },
        statement);
  }
}

}  // namespace

void verify(const Function& function) {
  Verifier(function).check(function.body, {Function::kTask, Function::kFirstTask});
}

std::string to_string(const Function& function) {
  constexpr std::array kPlaces{"argument",  "workspace",      "counters",        "scratch",        "local",
                               "registers", "left fragments", "right fragments", "total fragments"};
  std::string text;
  for (size_t i = 0; i < function.buffers.size(); ++i) {
    const Buffer& buffer = function.buffers[i];
    text += fmt::format("x{}: {} {}[{}]\n", i, kPlaces.at(static_cast<size_t>(buffer.place)),
                        name_of(buffer.type), buffer.elements);
  }
  text += fmt::format("task i{} of {}, ", Function::kTask, to_string(function.tasks));
  text += function.threads > 0 ? fmt::format("thread i{} of {}:\n", Function::kThread, function.threads)
                               : fmt::format("in a call that starts at i{}:\n", Function::kFirstTask);
  print(function.body, 1, text);
  return text;
}

}  // namespace sureshot::loop
