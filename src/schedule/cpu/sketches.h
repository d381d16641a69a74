#pragma once

#include <array>
#include <memory>

#include "schedule/space.h"
#include "target/target.h"
#include "te/form_of.h"

namespace sureshot::cpu {

constexpr Sketch kContraction{"contraction", 1};
constexpr Sketch kTransform{"transform", 1};
constexpr Sketch kAttention{"attention", 1};
constexpr Sketch kDecodeAttention{"decode_attention", 1};
constexpr Sketch kRow{"row", 1};
constexpr Sketch kWindow{"window", 1};
constexpr Sketch kMap{"map", 1};
constexpr Sketch kTranspose{"transpose", 1};
/// Those that have schedules to choose from.
inline constexpr std::array kSketches{kContraction, kTransform, kAttention, kDecodeAttention,
                                      kRow,         kWindow,    kMap,       kTranspose};

/// The schedules of a flattened kernel, from each sketch that its loop structure matches, the oldest first.
std::vector<std::unique_ptr<Space>> spaces_of(const te::Kernel& kernel, const Target& target);
/// The first of those.
std::unique_ptr<Space> space_of(const te::Kernel& kernel, const Target& target);

/// Matrix products and convolutions: a tile of totals in registers, over panels of packed weights.
std::unique_ptr<Space> contraction_space(const te::Kernel& kernel, const te::Contraction& form,
                                         const Target& target);

/// Small matrices applied to tiles, as in Winograd's algorithm: a whole tile at a time, one axis after the
/// other.
std::unique_ptr<Space> transform_space(const te::Kernel& kernel, const te::Transform& form,
                                       const Target& target);

/// Attention with an online softmax: vectors along the queries, and a block of keys at a time.
std::unique_ptr<Space> attention_space(const te::Kernel& kernel, const te::Attention& form,
                                       const Target& target);

/// Likewise for few queries, or else null: vectors along the head, and the keys split among tasks.
std::unique_ptr<Space> decode_attention_space(const te::Kernel& kernel, const te::Attention& form,
                                              const Target& target);

/// Softmax, norms and reductions along memory: a row at a time, in vectors along it.
std::unique_ptr<Space> row_space(const te::Kernel& kernel, const te::Rows& form, const Target& target);

/// Vectors along the result, for any expression. With a reduction, such as a pool or a depthwise convolution,
/// this is the window sketch; without one, the map sketch.
std::unique_ptr<Space> pointwise_space(const te::Kernel& kernel, const te::Pointwise& form,
                                       const Target& target);

/// A map that loads along another axis than it stores, in square tiles; or else null.
std::unique_ptr<Space> transpose_space(const te::Kernel& kernel, const te::Pointwise& form,
                                       const Target& target);

}  // namespace sureshot::cpu
