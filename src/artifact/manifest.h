#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "support/dtype.h"
#include "support/script.h"
#include "support/state_layout.h"
#include "support/symbol.h"
#include "target/target.h"

namespace sureshot::artifact {

/// The thread pool counts a step's tasks in 31 bits, and so does a GPU its blocks.
constexpr int64_t kMostTasksInStep = INT32_MAX;

/// An input or an output of the model: dense, row-major, in a buffer of the caller's.
struct Tensor {
  std::string name;
  DType dtype = DType::F32;
  Shape shape;  ///< an input's has only constants and plain symbols

  bool operator==(const Tensor&) const = default;
};

bool is_open(const Tensor& tensor);

/// At its largest; 0 if it is open.
int64_t byte_size(const Tensor& tensor);

/// Status and counters are CUDA's, and hold zeros between runs: a status word for each launch, and what
/// blocks count with. An open plan has blocks and growing buffers in place of fixed offsets in the arena.
enum class Space : uint8_t { Input, Output, Arena, Weights, Status, Counters, Symbols, Block, Growing };

constexpr int64_t kStatusBytes = 4;
constexpr int64_t kSymbolBytes = 8;

/// Where one of a kernel's pointers points.
struct Buffer {
  Space space = Space::Arena;
  int64_t index = 0;   ///< of the input, the output, the block or the growing buffer; else 0
  int64_t offset = 0;  ///< in bytes
  Dim shift;           ///< further bytes, which lead to the row of a loop's present trip, or past a length

  bool operator==(const Buffer&) const = default;
};

/// One launch.
struct Kernel {
  std::string name;
  std::vector<std::string> nodes;  ///< those of the source model that it computes
  std::string schedule = "{}";     ///< a JSON object, on one line
  Dim flops;
  double predicted_us = 0;
  int64_t entry = 0;  ///< its function's offset in the code, or its CUDA module; equal kernels share one
  Dim tasks;
  int64_t step = 0;  ///< never decreases; kernels of one step may run at once
  std::vector<Buffer> buffers;
  std::optional<Case> when;
  int64_t target = 0;        ///< 0 for the manifest's, 1 for the first of the better ones, and so on
  bool sets_symbol = false;  ///< for the statements after its segment
  /// What it computes in, as text; several for a chain or a pack. Empty unless the model has narrow numbers.
  std::vector<std::string> types;
  int segment = 0;        ///< of the script; it never decreases, and no step spans two
  int symbol_offset = 0;  ///< on a CPU, its code is given the symbols from this one on

  bool operator==(const Kernel&) const = default;
};

/// A part of the arena whose offset a run works out.
struct Block {
  Dim bytes;
  int first_step = 0;
  int last_step = 0;
  int segment = 0;  ///< it is placed as this begins, with the symbols as they are then

  bool operator==(const Block&) const = default;
};

/// The size to which an output or a growing buffer is brought as a segment begins. It keeps its contents.
struct Growth {
  int segment = 0;
  Space space = Space::Growing;
  int64_t index = 0;
  Dim bytes;

  bool operator==(const Growth&) const = default;
};

/// Where the intermediate tensors lie if some have open sizes.
struct OpenPlan {
  std::vector<Block> blocks;
  /// Each lists all blocks. A run gives them the lowest free offsets in one of these orders.
  std::vector<std::vector<int>> orders;
  int64_t growing_buffers = 0;  ///< they lie outside the arena, as their sizes change while they live

  bool operator==(const OpenPlan&) const = default;
};

/// One buffer of the arena's plan. A run does not need it; it is there to be looked at.
struct Tenant {
  std::string name;  ///< the node that first writes it
  int64_t offset = 0;
  int64_t bytes = 0;
  int64_t first_step = 0;
  int64_t last_step = 0;

  bool operator==(const Tenant&) const = default;
};

/// Some bytes of the code, or of the weights.
struct Slice {
  int64_t offset = 0;
  int64_t size = 0;

  bool operator==(const Slice&) const = default;
};

/// One CUDA kernel in its three forms. Its tasks are blocks.
struct Module {
  std::string name;
  int64_t threads = 0;
  int64_t shared_bytes = 0;
  int64_t registers = 0;
  int64_t spilled_bytes = 0;
  Slice cubin;
  Slice ptx;
  Slice source;  ///< it follows the prelude

  bool operator==(const Module&) const = default;
};

/// Weights that each run copies into the arena, beside its launches. Launches are numbered as `kernels` are.
struct Upload {
  int64_t from = 0;  ///< in the weights
  int64_t to = 0;    ///< in the arena
  int64_t bytes = 0;
  int64_t after = -1;  ///< the last launch that may use what it overwrites; -1 if none does
  int64_t before = 0;  ///< the first launch that reads it

  bool operator==(const Upload&) const = default;
};

struct CudaCode {
  int64_t nvrtc_version = 0;  ///< 12060 for CUDA 12.6
  int64_t counters_bytes = 0;
  Slice prelude;
  std::vector<Module> modules;
  /// If there are any, the weights stay on the host. Neither `after` nor `before` ever decreases.
  std::vector<Upload> uploads;
  /// The parts of the file's weights that, end to end, are this variant's. Without any, it has the start.
  std::vector<Slice> weight_slices;
  /// Each launch may start before the one before it has ended, and waits for that by itself.
  bool overlaps = false;

  bool operator==(const CudaCode&) const = default;
};

constexpr double kTolerance = 1e-4;
constexpr double kNarrowTolerance = 1e-2;  ///< with tf32 or 16-bit floats
constexpr double kBfloatTolerance = 2e-2;  ///< with `--precision bf16`
constexpr double kQuantizedTolerance = 5e-2;

/// Everything in an artifact but its code and weights. `docs/artifact.md` describes its JSON.
struct Manifest {
  Target target;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<Kernel> kernels;  ///< in the order of a run
  int64_t arena_bytes = 0;
  int64_t arena_lower_bound_bytes = 0;
  int64_t scratch_bytes_per_thread = 0;
  int64_t weights_bytes = 0;
  int64_t measurements = 0;  ///< hardware timings taken while compiling
  std::string predictor;     ///< says what picked the schedules
  std::string precision = "fp32";
  double tolerance = kTolerance;  ///< the relative L2 error of results that counts as right
  std::optional<CudaCode> cuda;   ///< set if the target is a GPU
  std::vector<Symbol> symbols;
  std::vector<Target> better_targets;  ///< a CPU runs the kernels of the last that it can
  std::vector<Tenant> arena_map;
  double peak_gflops = 0;  ///< of the best target, on the scale of the predicted times; 0 if it is not known
  /// A GPU's further variants: each a whole plan of its own, for the same inputs, outputs and symbols.
  std::vector<Manifest> alternatives;
  Script script{{RunSegment()}};
  /// With one, the arena's size, bound and map only show how it is at the usual sizes.
  std::optional<OpenPlan> open_plan;
  std::vector<Growth> growths;  ///< of the growing buffers, and of the outputs whose sizes a run decides
  /// The inputs that `--value` has built in, each as in support/literal.h. A caller may still give them.
  std::map<std::string, std::string> values;
  StateLayout state;  ///< of the last inputs and outputs, which the caller neither gives nor gets

  bool operator==(const Manifest&) const = default;
};

/// The number of the target whose kernels this machine runs.
int64_t best_target(const Manifest& manifest);

/// The names of its targets, with commas between.
std::string describe_targets(const Manifest& manifest);

/// The size of the file's weights, which its variants share.
int64_t stored_weights_bytes(const Manifest& manifest);

/// Of one run, at the largest sizes.
int64_t count_launches(const Manifest& manifest);

/// The size of the space `Arena`: 0 with an open plan.
int64_t fixed_arena_bytes(const Manifest& manifest);

/// The kernels of each of the script's segments.
std::vector<std::span<const Kernel>> segments_of(const Manifest& manifest);

/// Refuses a manifest with a size that is negative or overflows, an entry outside the code, a buffer outside
/// its space, steps, segments or uploads out of order, a plan that names what is not there, or uploads beside
/// weights that are used where they lie.
void verify(const Manifest& manifest, int64_t code_bytes);

/// The manifest as it is stored, and as `inspect --json` prints it: on one line unless `indent` is given.
std::string to_json_text(const Manifest& manifest, int indent = -1);

void to_json(nlohmann::json& object, const Manifest& manifest);
void from_json(const nlohmann::json& object, Manifest& manifest);

}  // namespace sureshot::artifact
