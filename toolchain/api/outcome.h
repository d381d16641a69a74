// How errors cross between the compiler library and the program that has opened it. Each side has its own
// hidden copy of every exception's type, so neither may catch what the other throws.
#pragma once

#include <cxxabi.h>

#include <exception>
#include <functional>
#include <type_traits>
#include <variant>

#include "support/failure.h"

namespace sureshot::toolchain {

/// A result, or why there is none.
template <typename T>
using Outcome = std::variant<std::conditional_t<std::is_void_v<T>, std::monostate, T>, Failure>;

/// Made beforehand, since copying it needs no memory.
inline const Failure kOutOfMemory(Failure::Kind::OutOfMemory, "out of memory");

/// Runs an action, and returns what `describe` makes of an exception in place of throwing it.
template <typename Action, typename Describe = Failure (*)()>
Outcome<std::invoke_result_t<Action>> attempt(const Action& action, Describe describe = current_failure) {
  try {
    if constexpr (std::is_void_v<std::invoke_result_t<Action>>) {
      action();
      return std::monostate();
    } else {
      return action();
    }
  } catch (const abi::__forced_unwind&) {
    throw;  // The thread is being ended, as Python ends a daemon at its exit. Stopping that would abort.
  } catch (...) {
    try {
      return describe();
    } catch (const std::bad_alloc&) {
      return kOutOfMemory;
    }
  }
}

/// On the other side, a failure is thrown anew.
template <typename T>
T value_of(std::variant<T, Failure> outcome) {
  if (const Failure* failure = std::get_if<Failure>(&outcome)) throw Failure(*failure);
  return std::get<T>(std::move(outcome));
}

/// One call into the library, on the caller's side. What a callback throws waits here: the library learns
/// only that it must give up, and the caller gets the very same exception back.
class Crossing {
 public:
  /// The callback as the library calls it. Both this and the callback must outlive the result.
  template <typename Result, typename... Arguments>
  std::function<Outcome<Result>(Arguments...)> guard(const std::function<Result(Arguments...)>& callback) {
    if (!callback) return nullptr;
    return [this, &callback](Arguments... arguments) {
      return attempt([&] { return callback(arguments...); }, [this] { return keep_exception(); });
    };
  }

  template <typename T>
  T finish(std::variant<T, Failure> outcome) const {
    if (thrown_) std::rethrow_exception(thrown_);
    return value_of(std::move(outcome));
  }

 private:
  Failure keep_exception() {
    if (!thrown_) thrown_ = std::current_exception();
    return {Failure::Kind::Bug, "a callback has thrown"};
  }

  std::exception_ptr thrown_;
};

}  // namespace sureshot::toolchain
