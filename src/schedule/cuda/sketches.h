#pragma once

#include <array>
#include <memory>

#include "schedule/space.h"
#include "target/gpu.h"
#include "te/form_of.h"

/// Sketches for GPUs. A task is a block of threads, its scratch is shared memory, and a vector is what one
/// thread moves in one access.
namespace sureshot::cuda {

constexpr int64_t kWarp = 32;
constexpr int64_t kAccessBytes = 16;  ///< the widest

constexpr Sketch kContraction{"cuda_contraction", 1};
constexpr Sketch kTensor{"cuda_tensor", 1};
constexpr Sketch kWindow{"cuda_window", 1};
constexpr Sketch kRow{"cuda_row", 1};
constexpr Sketch kMap{"cuda_map", 1};
constexpr Sketch kAttention{"cuda_attention", 1};
constexpr Sketch kMma{"cuda_mma", 1};
constexpr Sketch kMatvec{"cuda_matvec", 1};
constexpr Sketch kMmaAttention{"cuda_mma_attention", 1};
constexpr Sketch kDecodeAttention{"cuda_decode_attention", 1};
/// Those that have schedules to choose from.
inline constexpr std::array kSketches{kContraction, kTensor, kWindow, kRow,          kMap,
                                      kAttention,   kMma,    kMatvec, kMmaAttention, kDecodeAttention};

/// The schedules of a flattened kernel, from each sketch that its loop structure matches, the oldest first.
std::vector<std::unique_ptr<Space>> spaces_of(const te::Kernel& kernel, const Gpu& gpu);
/// The first of those.
std::unique_ptr<Space> space_of(const te::Kernel& kernel, const Gpu& gpu);

// Each of the following gives null for a kernel that its sketch does not serve.

/// Matrix products and convolutions as an implicit GEMM: in registers, or, if the kernel's precision allows,
/// on tensor cores through `wmma`.
std::unique_ptr<Space> contraction_space(const te::Kernel& kernel, const te::Contraction& form,
                                         const Gpu& gpu);

/// Likewise through `mma.sync`, for products of bytes too.
std::unique_ptr<Space> mma_space(const te::Kernel& kernel, const te::Contraction& form, const Gpu& gpu);

/// Products of few rows: a group of lanes for a few columns.
std::unique_ptr<Space> matvec_space(const te::Kernel& kernel, const te::Contraction& form, const Gpu& gpu);

/// Attention with an online softmax: a block for a tile of queries, and the keys through shared memory.
std::unique_ptr<Space> attention_space(const te::Kernel& kernel, const te::Attention& form, const Gpu& gpu);

/// Likewise on tensor cores, if the kernel's precision allows.
std::unique_ptr<Space> mma_attention_space(const te::Kernel& kernel, const te::Attention& form,
                                           const Gpu& gpu);

/// Likewise for few queries: a group of lanes for each key, and the keys split among blocks.
std::unique_ptr<Space> decode_attention_space(const te::Kernel& kernel, const te::Attention& form,
                                              const Gpu& gpu);

/// Softmax, norms and reductions along memory: a group of threads for each row.
std::unique_ptr<Space> row_space(const te::Kernel& kernel, const te::Rows& form, const Gpu& gpu);

/// A few elements for each thread, for any expression: the window sketch with a reduction, else the map
/// sketch.
std::unique_ptr<Space> pointwise_space(const te::Kernel& kernel, const te::Pointwise& form, const Gpu& gpu);

}  // namespace sureshot::cuda
