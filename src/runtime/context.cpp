#include "runtime/context.h"

#include "artifact/state.h"
#include "support/limits.h"

namespace sureshot::runtime {

using artifact::Kernel;
using artifact::Space;
using Op = FormulaTable::Op;

Context::Context(const artifact::Manifest& manifest, int64_t target, Allocator allocator,
                 std::unique_ptr<StateMemory> state_memory)
    : manifest_(manifest),
      sizes_(manifest),
      script_(
          manifest.script, sizes_.formulas(),
          [this](const Requirement& requirement) { return sizes_.explain(requirement); },
          [this] { stop_check_.poll(); }),
      buffers_(std::move(allocator)),
      state_update_(manifest, sizes_, buffers_, std::move(state_memory)),
      inputs_(callers_inputs(manifest).size()),
      outputs_(callers_outputs(manifest).size()) {
  if (manifest.open_plan) arena_.emplace(manifest, sizes_.formulas(), buffers_);
  for (const std::span<const Kernel> kernels : segments_of(manifest)) add_segment(kernels, target);
  for (const artifact::Growth& growth : manifest.growths) add_growth(growth);
}

void Context::add_segment(std::span<const Kernel> kernels, int64_t target) {
  Segment& segment = segments_.emplace_back(Segment{kernels, TaskCounts(kernels, target, sizes_.formulas())});
  for (const Kernel& kernel : kernels) {
    for (const artifact::Buffer& buffer : kernel.buffers) {
      const int64_t symbol = buffer.offset / artifact::kSymbolBytes;
      if (kernel.sets_symbol && buffer.space == Space::Symbols && symbol < std::ssize(manifest_.symbols))
        segment.symbols.push_back(static_cast<int>(symbol));
    }
  }
}

/// What one segment asks of one buffer is asked for at once.
void Context::add_growth(const artifact::Growth& growth) {
  const FormulaTable::Cell bytes = sizes_.formulas().add(growth.bytes);
  std::vector<Growth>& growths = segments_[growth.segment].growths;
  if (!growths.empty() && growths.back().space == growth.space && growths.back().index == growth.index) {
    growths.back().bytes = sizes_.formulas().add(Op::Max, growths.back().bytes, bytes);
  } else {
    growths.push_back({growth.space, growth.index, bytes});
  }
}

bool Context::is_movable(const artifact::Buffer& buffer) const {
  return buffer.space == Space::Block || buffer.space == Space::Growing || kept_tensor_of(manifest_, buffer);
}

void* const& Context::base_of(const artifact::Buffer& buffer) {
  if (const std::optional<size_t> kept = kept_tensor_of(manifest_, buffer))
    return state_update_.base_of(buffer.space, *kept);
  OpenArena& arena = arena_.value();
  return buffer.space == Space::Block ? arena.address_of(buffer.index)
                                      : arena.growing_buffer(buffer.index).data();
}

memory::Height Context::arena_height() const {
  return arena_ ? arena_->height() : memory::Height{manifest_.arena_bytes, manifest_.arena_lower_bound_bytes};
}

void Context::begin_run(int64_t* nanoseconds) {
  if (nanoseconds != nullptr) std::fill_n(nanoseconds, manifest_.kernels.size(), 0);
  sizes_.begin_run();
  stop_check_.begin_run();
  script_.restart();
  segment_ = -1;
  buffers_.begin_run();
  state_update_.begin_run();
  if (arena_) arena_->begin_run();
}

int Context::next_segment() {
  if (segment_ >= 0) {
    for (const int symbol : segments_[segment_].symbols) sizes_.formulas().refresh(symbol);
  }
  while ((segment_ = script_.next()) >= 0) {
    prepare(segment_);
    if (!segments_[segment_].kernels.empty()) return segment_;
  }
  sizes_.settle();
  return -1;
}

void Context::prepare(int segment) {
  const FormulaTable& formulas = sizes_.formulas();
  const auto grow = [&](const Growth& growth) {
    if (growth.space == Space::Output) return grow_output(growth.index, formulas[growth.bytes]);
    arena_.value().growing_buffer(growth.index).grow_to(formulas[growth.bytes]);
  };
  // A size past the limit fails first, since the arena may take seconds to grow.
  for (const Growth& growth : segments_[segment].growths) {
    if (formulas[growth.bytes] > limits::kBytes) grow(growth);
  }
  if (arena_) arena_->place_blocks(segment);
  std::ranges::for_each(segments_[segment].growths, grow);
  segments_[segment].tasks.update();
  state_update_.prepare(segment);
}

}  // namespace sureshot::runtime
