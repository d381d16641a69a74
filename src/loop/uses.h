#pragma once

#include <functional>
#include <set>

#include "loop/ir.h"

namespace sureshot::loop {

/// The blocks within a statement, which may be constant or not.
template <typename Any>
auto blocks_in(Any& statement) {
  using Pointer = std::conditional_t<std::is_const_v<Any>, const Block*, Block*>;
  std::vector<Pointer> blocks;
  if (auto* loop = std::get_if<For>(&statement)) blocks = {&loop->body};
  if (auto* vector = std::get_if<Vector>(&statement)) blocks = {&vector->body};
  if (auto* branch = std::get_if<If>(&statement)) blocks = {&branch->then, &branch->otherwise};
  return blocks;
}

/// Calls `action` for each node of one kind in each expression. What a statement writes counts as a load.
void visit_nodes(const Block& block, te::Op op, const std::function<void(const Expr& node)>& action);

/// Calls `action` for each call of an intrinsic.
void visit_calls(const Block& block, const std::function<void(const Call& call)>& action);

/// The buffers that a function's body reads or writes.
std::set<int> buffers_in(const Function& function);

/// Whether it checks an index from the data, and so may fail.
bool checks_indices(const Function& function);

/// Whether the threads of a block wait for each other.
bool has_barriers(const Function& function);

/// Removes each `Let` that nothing reads.
void remove_unused(Block& block);

/// Each comes after those that it is made of.
std::vector<Expr> symbols_in(const Function& function);

}  // namespace sureshot::loop
