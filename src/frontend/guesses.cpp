#include "frontend/guesses.h"

#include <algorithm>
#include <exception>

namespace sureshot::frontend {
namespace {

/// In all searches of one import. A wrong guess mostly fails before the next is made, so each costs one.
constexpr int kMostRetries = 64;

}  // namespace

bool Guesses::is_reversed(const std::string& name) {
  if (std::ranges::count(made_, name) == 0) made_.push_back(name);
  return reversed_.contains(name);
}

void Guesses::search(Builder& builder, const std::function<void()>& attempt) {
  const Builder::Mark start = builder.mark();
  const std::string source = builder.source();
  const size_t first = made_.size();
  const std::set<std::string> settled = reversed_;  // by the searches round this one
  for (std::exception_ptr refusal;; builder.rewind(start), builder.set_source(source)) {
    try {
      return attempt();
    } catch (const UserError&) {
      if (!refusal) refusal = std::current_exception();
      if (!advance(first, settled)) std::rethrow_exception(refusal);
    }
  }
}

bool Guesses::advance(size_t first, const std::set<std::string>& settled) {
  for (size_t i = made_.size(); i-- > first;) {
    if (settled.contains(made_[i]) || reversed_.erase(made_[i]) > 0 || retries_ == kMostRetries) continue;
    ++retries_;
    reversed_.insert(made_[i]);
    made_.resize(first);
    return true;
  }
  return false;
}

}  // namespace sureshot::frontend
