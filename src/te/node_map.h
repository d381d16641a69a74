#pragma once

#include <array>
#include <memory_resource>
#include <unordered_map>

#include "te/expr.h"

namespace sureshot::te {

/// What one walk over expressions has found for each node. Most walks are short, so it starts on the stack.
template <typename Value>
class NodeMap {
 public:
  const Value* find(const Expr& node) const {
    const auto found = values_.find(node.fingerprint());
    return found == values_.end() ? nullptr : &found->second;
  }

  /// False if the node has a value already, which then stays.
  bool insert(const Expr& node, Value value = {}) {
    return values_.try_emplace(node.fingerprint(), std::move(value)).second;
  }

  const Value& keep(const Expr& node, Value value) {
    return values_.try_emplace(node.fingerprint(), std::move(value)).first->second;
  }

 private:
  struct Hash {
    size_t operator()(const Fingerprint& fingerprint) const noexcept { return fingerprint.low; }
  };

  std::array<std::byte, 1024> room_;  // NOLINT(*-member-init): the allocator hands it out
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  std::pmr::unordered_map<Fingerprint, Value, Hash> values_{&memory_};
};

}  // namespace sureshot::te
