#include "te/rebase.h"

#include <fmt/core.h>

#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot::te {
namespace {

using Atoms = std::map<int, const Dim::Atom*>;

void add_symbols(const Dim& size, Atoms& symbols) {
  for (const Dim::Term& term : size.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind == Dim::Atom::Kind::Symbol) symbols.emplace(atom->a.constant(), atom.get());
      add_symbols(atom->a, symbols);
      add_symbols(atom->b, symbols);
    }
  }
}

Kernel map_sizes(Kernel kernel, const std::function<Dim(const Dim&)>& function) {
  std::vector shapes{&kernel.output.shape, &kernel.output.strides, &kernel.program.extents};
  for (Operand& input : kernel.inputs) shapes.insert(shapes.end(), {&input.shape, &input.strides});
  for (Shape* shape : shapes) {
    for (Dim& size : *shape) size = function(size);
  }
  for (Stage& stage : kernel.program.stages) {
    if (!stage.body.has_symbols()) continue;
    stage.body = rewrite(stage.body, [&](const Expr& node) {
      return node.op() == Op::Symbol ? Expr(function(Dim(node.atom()))) : node;
    });
  }
  return kernel;
}

}  // namespace

Rebased rebase(Kernel kernel) {
  Atoms symbols;
  map_sizes(kernel, [&](const Dim& size) {
    add_symbols(size, symbols);
    return size;
  });
  if (symbols.empty()) return {std::move(kernel)};

  const int first = symbols.begin()->first;
  const auto renamed = [&](int index) {
    const Dim::Atom& old = *symbols.at(index);
    const auto usual = old.is_open ? std::optional(old.b.constant()) : std::nullopt;
    return Dim::symbol(
        fmt::format("s{}_{}_{}_{}", index - first, old.range.min, old.range.max, usual.value_or(0)),
        old.range, index - first, usual);
  };
  Kernel rebased = map_sizes(kernel, [&](const Dim& size) { return substitute(size, renamed); });
  rebased.program = simplify(std::move(rebased.program));
  if (!kernel.usual.empty())
    rebased.usual = {kernel.usual.begin() + first, kernel.usual.begin() + symbols.rbegin()->first + 1};
  return {std::move(rebased), first};
}

}  // namespace sureshot::te
