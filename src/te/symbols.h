#pragma once

#include <functional>
#include <set>

#include "support/symbol.h"
#include "te/kernel.h"

namespace sureshot::te {

/// An integer that follows from symbols and constants alone, as a formula. It may pass through floats, where
/// those are exact: exporters write `int(floor(float(height) * 0.5))`.
std::optional<Dim> as_dim(const Expr& expr);
/// Likewise, but open sizes are taken to stay where an int32 or a float holds them. That joins `assumed`.
std::optional<Dim> as_dim_assuming(const Expr& expr, std::vector<Case>& assumed);

/// What a Symbol stands for, one level down. `symbol` gives the value of a model's symbol.
Expr expand(const Dim::Atom& atom, const std::function<Expr(int index)>& symbol);

/// Whether neither its extents nor its expressions have symbols.
bool is_fixed(const Program& program);
bool is_fixed(const Kernel& kernel);
std::set<int> symbols_in(const Program& program);
std::set<int> symbols_in(const Kernel& kernel);

/// With the symbols at these values.
Shape fixed_at(Shape shape, std::span<const int64_t> symbols);
Program fixed_at(Program program, std::span<const int64_t> symbols);
Kernel fixed_at(Kernel kernel, std::span<const int64_t> symbols);

}  // namespace sureshot::te
