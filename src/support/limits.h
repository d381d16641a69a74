#pragma once

#include <cstdint>

/// What a model may ask for; docs/reliability.md lists them. They bound the time and the memory that a
/// refusal takes, and keep sizes far from overflow.
namespace sureshot::limits {

constexpr int kRank = 32;
constexpr int kNesting = 32;                ///< of subgraphs and calls
constexpr int kDepth = 1000;                ///< of one expression that a user wrote
constexpr int64_t kNodes = 500'000;         ///< in a file
constexpr int64_t kUnrolledNodes = 50'000;  ///< in all trips of loops and all calls
constexpr int64_t kTrips = 10'000;          ///< of one loop that is unrolled
constexpr int64_t kSize = INT32_MAX;        ///< of an open dimension, and the trips of a loop
constexpr int64_t kValues = 4'000'000;      ///< that the nodes become
constexpr int64_t kShapeSteps = 1 << 22;  ///< of the interpreter, for all that has to be known when compiling
constexpr int64_t kBytes = int64_t{1} << 40;  ///< of a tensor, and of the arena
constexpr int64_t kSteps = int64_t{1} << 52;  ///< of one operator's loops

}  // namespace sureshot::limits
