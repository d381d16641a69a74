#include <algorithm>
#include <ranges>

#include "artifact/manifest.h"
#include "artifact/state.h"
#include "support/arithmetic.h"
#include "support/error.h"
#include "support/text.h"

namespace sureshot::artifact {
namespace {

constexpr int64_t kAnySize = INT64_MAX;

void require_among(int64_t index, size_t count, std::string_view what) {
  if (index < 0 || index >= static_cast<int64_t>(count))
    refuse("there is no {} {}, of {}", what, index, count);
}

int64_t most_bytes(const Tensor& tensor) { return is_open(tensor) ? kAnySize : byte_size(tensor); }

int64_t size_in_open_plan(const Manifest& manifest, const Buffer& buffer) {
  if (!manifest.open_plan) refuse("a buffer lies in a space that only an open plan has");
  const OpenPlan& plan = *manifest.open_plan;
  if (buffer.space == Space::Growing) {
    require_among(buffer.index, plan.growing_buffers, "growing buffer");
    return kAnySize;
  }
  require_among(buffer.index, plan.blocks.size(), "block");
  const Dim& bytes = plan.blocks[buffer.index].bytes;
  return bytes.is_open() ? kAnySize : std::max<int64_t>(bytes.most(), 0);
}

int64_t size_of_space(const Manifest& manifest, const Buffer& buffer) {
  if (buffer.space == Space::Arena) return fixed_arena_bytes(manifest);
  if (buffer.space == Space::Block || buffer.space == Space::Growing)
    return size_in_open_plan(manifest, buffer);
  if (buffer.space == Space::Weights) return manifest.weights_bytes;
  if (buffer.space == Space::Symbols) return kSymbolBytes * std::ssize(manifest.symbols);
  if (buffer.space == Space::Status || buffer.space == Space::Counters) {
    if (!manifest.cuda) refuse("a buffer lies in a space that only CUDA has");
    return buffer.space == Space::Status ? kStatusBytes * std::ssize(manifest.kernels)
                                         : manifest.cuda->counters_bytes;
  }
  const std::vector<Tensor>& tensors = buffer.space == Space::Input ? manifest.inputs : manifest.outputs;
  if (buffer.index < 0 || buffer.index >= std::ssize(tensors)) {
    refuse("a buffer lies in tensor {} of {}", buffer.index, tensors.size());
  }
  const int64_t bytes = most_bytes(tensors[buffer.index]);
  const std::optional<size_t> kept = kept_tensor_of(manifest, buffer);  // its input may become its output
  return kept ? std::max(bytes, most_bytes(kept_outputs(manifest)[*kept])) : bytes;
}

void verify_kernel(const Manifest& manifest, const Kernel& kernel, int64_t code_bytes) {
  if (!kernel.tasks.is_open() && kernel.tasks.most() < 0)
    refuse("the kernel {} has {} tasks", in_quotes(kernel.name), to_string(kernel.tasks));
  if (kernel.symbol_offset < 0 || kernel.symbol_offset > std::ssize(manifest.symbols))
    refuse("the kernel {} begins at symbol {}", in_quotes(kernel.name), kernel.symbol_offset);
  if (kernel.target < 0 || kernel.target > std::ssize(manifest.better_targets))
    refuse("the kernel {} is for target {}", in_quotes(kernel.name), kernel.target);
  if (manifest.cuda) {
    if (kernel.entry < 0 || kernel.entry >= std::ssize(manifest.cuda->modules))
      refuse("the kernel {} is module {} of {}", in_quotes(kernel.name), kernel.entry,
             manifest.cuda->modules.size());
  } else if (kernel.entry < 0 || kernel.entry > code_bytes ||
             (kernel.entry == code_bytes && kernel.tasks != 0)) {
    refuse("the kernel {} begins at byte {} of {} of code", in_quotes(kernel.name), kernel.entry, code_bytes);
  }
  for (const Buffer& buffer : kernel.buffers) {
    // An empty tensor may lie at the very end.
    if (const int64_t size = size_of_space(manifest, buffer); buffer.offset < 0 || buffer.offset > size) {
      refuse("the kernel {} has a buffer at byte {} of {}", in_quotes(kernel.name), buffer.offset, size);
    }
  }
}

void verify_modules(const CudaCode& code, int64_t code_bytes) {
  if (code.counters_bytes < 0) refuse("the counters have a negative size");
  std::vector<Slice> slices{code.prelude};
  for (const Module& module : code.modules)
    slices.insert(slices.end(), {module.cubin, module.ptx, module.source});
  for (const auto& [offset, size] : slices) {
    if (offset < 0 || size < 0 || checked_add(offset, size) > code_bytes)
      refuse("a module has {} bytes at {}, of {} of code", size, offset, code_bytes);
  }
}

void verify_upload(const Manifest& manifest, const Upload& upload) {
  const auto& [from, to, bytes, after, before] = upload;
  if (bytes <= 0) refuse("an upload has {} bytes", bytes);
  if (from < 0 || checked_add(from, bytes) > manifest.weights_bytes)
    refuse("an upload takes {} bytes at {}, of {} of weights", bytes, from, manifest.weights_bytes);
  if (to < 0 || checked_add(to, bytes) > manifest.arena_bytes)
    refuse("an upload puts {} bytes at {}, in an arena of {}", bytes, to, manifest.arena_bytes);
  if (after < -1 || after >= before || before >= std::ssize(manifest.kernels))
    refuse("an upload comes after launch {} and before launch {}, of {}", after, before,
           manifest.kernels.size());
}

void verify_uploads(const Manifest& manifest, const std::vector<Upload>& uploads) {
  if (uploads.empty()) return;
  if (!manifest.target.gpu) refuse("there are uploads, which only CUDA has");
  if (manifest.open_plan || has_control_flow(manifest.script))
    refuse("there are uploads, though the launches have no fixed order and places");
  const Upload* last = &uploads.front();
  for (const Upload& upload : uploads) {
    verify_upload(manifest, upload);
    if (upload.after < last->after || upload.before < last->before) {
      refuse("an upload between launches {} and {} follows one between {} and {}", upload.after,
             upload.before, last->after, last->before);
    }
    last = &upload;
  }
  for (const Kernel& kernel : manifest.kernels) {
    if (std::ranges::count(kernel.buffers, Space::Weights, &Buffer::space) > 0)
      refuse("the kernel {} has a buffer in the weights, which stay on the host", in_quotes(kernel.name));
  }
}

void verify_weight_slices(const std::vector<Slice>& slices, int64_t weights_bytes) {
  int64_t sum = 0;
  for (const auto& [offset, size] : slices) {
    if (offset < 0 || size < 0) refuse("a slice of the weights has {} bytes at {}", size, offset);
    sum = checked_add(sum, size);
  }
  if (!slices.empty() && sum != weights_bytes)
    refuse("slices of {} bytes make up {} bytes of weights", sum, weights_bytes);
}

void verify_alternatives(const Manifest& manifest, int64_t code_bytes) {
  for (const Manifest& other : manifest.alternatives) {
    if (!manifest.cuda || !other.cuda) refuse("there are alternatives, which only CUDA has");
    if (other.inputs != manifest.inputs || other.outputs != manifest.outputs ||
        other.symbols != manifest.symbols || other.state.tensors != manifest.state.tensors)
      refuse("the alternative for {} has other tensors or symbols", in_quotes(other.target.name));
    verify(other, code_bytes);
  }
}

void verify_inputs(const Manifest& manifest) {
  std::set<int> given;
  for (const Tensor& input : manifest.inputs) {
    for (const Dim& size : input.shape) {
      if (size.is_constant()) continue;
      const int index = *symbols_in(size).begin();
      if (size != dim_of(manifest.symbols, index))
        refuse("the input {} has a formula for a size", in_quotes(input.name));
      given.insert(index);
    }
  }
  for (int i = 0; i < manifest.symbols.size(); ++i) {
    if (given.contains(i) == manifest.symbols[i].from_data)
      refuse("the symbol {} must come either from the inputs or from the run",
             in_quotes(manifest.symbols[i].name));
  }
}

/// Returns how many segments it has.
size_t verify_script(const Manifest& manifest) {
  size_t segments = 0;
  for_each_statement(manifest.script, [&](const Statement& statement) {
    if (const auto* run = std::get_if<RunSegment>(&statement.what)) {
      if (run->segment != segments++) refuse("the script runs segment {} out of turn", run->segment);
    } else if (const auto* set = std::get_if<SetSymbols>(&statement.what)) {
      for (const auto& [symbol, value] : set->values) {
        require_among(symbol, manifest.symbols.size(), "symbol");
        if (!manifest.symbols[symbol].from_data)
          refuse("the script sets {}, which the inputs give", in_quotes(manifest.symbols[symbol].name));
      }
    }
  });
  return segments;
}

void verify_segments(const std::vector<Kernel>& kernels, size_t segments) {
  const Kernel* last = nullptr;
  for (const Kernel& kernel : kernels) {
    require_among(kernel.segment, segments, "segment");
    if (last != nullptr && kernel.segment != last->segment &&
        (kernel.segment < last->segment || kernel.step == last->step))
      refuse("segment {} follows segment {} in step {}", kernel.segment, last->segment, kernel.step);
    last = &kernel;
  }
}

void verify_open_plan(const Manifest& manifest, const OpenPlan& plan, size_t segments) {
  for (const Block& block : plan.blocks) {
    require_among(block.segment, segments, "segment");
    if (block.first_step < 0 || block.last_step < block.first_step)
      refuse("a block lives from step {} to step {}", block.first_step, block.last_step);
  }
  if (plan.orders.empty()) refuse("the plan has no order");
  for (std::vector<int> order : plan.orders) {
    std::ranges::sort(order);
    if (!std::ranges::equal(order, std::views::iota(0, static_cast<int>(plan.blocks.size()))))
      refuse("an order does not list each of the {} blocks once", plan.blocks.size());
  }
  if (plan.growing_buffers < 0 || plan.growing_buffers > std::ssize(manifest.growths))
    refuse("there are {} growing buffers, and {} growths", plan.growing_buffers, manifest.growths.size());
}

void verify_growths(const Manifest& manifest, size_t segments) {
  for (const Growth& growth : manifest.growths) {
    require_among(growth.segment, segments, "segment");
    if (growth.space != Space::Output && growth.space != Space::Growing)
      refuse("something grows that is neither an output nor a growing buffer");
    size_of_space(manifest, {growth.space, growth.index});
    if (kept_tensor_of(manifest, {growth.space, growth.index}))
      refuse("a kept output grows, though the state's writes give its size");
  }
}

void verify_kept_tensors(const Manifest& manifest) {
  const std::vector<KeptTensor>& tensors = manifest.state.tensors;
  if (tensors.size() > std::min(manifest.inputs.size(), manifest.outputs.size()))
    refuse("the state keeps {} tensors, which is more than there are inputs or outputs", tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& input = kept_inputs(manifest)[i];
    const Tensor& output = kept_outputs(manifest)[i];
    if (input.dtype != output.dtype || input.shape.size() != output.shape.size())
      refuse("the state pairs {} with {}, of another type or rank", in_quotes(input.name),
             in_quotes(output.name));
    if (tensors[i].row_axis != 0 || tensors[i].has_length)
      require_among(tensors[i].row_axis, input.shape.size(), "axis");
  }
}

/// A kept output has memory only from a write on. A run checks the bytes of each write.
void verify_state_writes(const Manifest& manifest, size_t segments) {
  std::vector<int> first_replaced(manifest.state.tensors.size(), INT32_MAX);
  for (const StateWrite& write : manifest.state.writes) {
    require_among(write.segment, segments, "segment");
    require_among(write.tensor, first_replaced.size(), "kept tensor");
    if (!write.in_place) first_replaced[write.tensor] = std::min(first_replaced[write.tensor], write.segment);
  }
  for (const Kernel& kernel : manifest.kernels) {
    for (const Buffer& buffer : kernel.buffers) {
      const std::optional<size_t> kept = kept_tensor_of(manifest, buffer);
      if (kept && buffer.space == Space::Output && kernel.segment < first_replaced[*kept])
        refuse("the kernel {} uses the output of kept tensor {} before any write", in_quotes(kernel.name),
               *kept);
    }
  }
}

/// A run counts the tasks that are open.
void verify_steps(const std::vector<Kernel>& kernels) {
  int64_t step = 0;
  int64_t tasks = 0;
  for (const Kernel& kernel : kernels) {
    if (kernel.step < step) refuse("step {} follows step {}", kernel.step, step);
    tasks = checked_add(kernel.step == step ? tasks : 0, kernel.tasks.is_open() ? 0 : kernel.tasks.most());
    step = kernel.step;
    if (tasks > kMostTasksInStep) refuse("step {} has more than {} tasks", step, kMostTasksInStep);
  }
}

}  // namespace

void verify(const Manifest& manifest, int64_t code_bytes) {
  if (manifest.arena_bytes < 0 || manifest.scratch_bytes_per_thread < 0 || manifest.weights_bytes < 0) {
    refuse("the arena, the scratch or the weights have a negative size");
  }
  for (const Tensor& tensor : manifest.inputs) byte_size(tensor);
  for (const Tensor& tensor : manifest.outputs) byte_size(tensor);
  verify_kept_tensors(manifest);
  for (const Kernel& kernel : manifest.kernels) verify_kernel(manifest, kernel, code_bytes);
  if (manifest.cuda) {
    verify_modules(*manifest.cuda, code_bytes);
    verify_uploads(manifest, manifest.cuda->uploads);
    verify_weight_slices(manifest.cuda->weight_slices, manifest.weights_bytes);
    if (manifest.cuda->overlaps && !manifest.cuda->uploads.empty())
      refuse("launches overlap, and would read their weights before they are uploaded");
  }
  verify_inputs(manifest);
  verify_steps(manifest.kernels);
  const size_t segments = verify_script(manifest);
  verify_segments(manifest.kernels, segments);
  if (manifest.open_plan) verify_open_plan(manifest, *manifest.open_plan, segments);
  verify_growths(manifest, segments);
  verify_state_writes(manifest, segments);
  verify_alternatives(manifest, code_bytes);
}

}  // namespace sureshot::artifact
