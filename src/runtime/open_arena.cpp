#include "runtime/open_arena.h"

#include <algorithm>

#include "support/limits.h"

namespace sureshot::runtime {
namespace {

constexpr int64_t kBlockAlignment = 64;

memory::Placer placer_for(const artifact::OpenPlan& plan) {
  std::vector<memory::Life> lives;
  for (const artifact::Block& block : plan.blocks)
    lives.push_back({block.first_step, block.last_step, block.segment});
  return {lives, plan.orders};
}

std::vector<int> survivors_at(int segment, const artifact::Manifest& manifest) {
  const auto next = std::ranges::lower_bound(manifest.kernels, segment, {}, &artifact::Kernel::segment);
  const std::vector<artifact::Block>& blocks = manifest.open_plan.value().blocks;
  std::vector<int> survivors;
  for (int i = 0; i < blocks.size() && next != manifest.kernels.end(); ++i) {
    if (blocks[i].segment < segment && blocks[i].first_step <= next->step &&
        next->step <= blocks[i].last_step)
      survivors.push_back(i);
  }
  return survivors;
}

}  // namespace

OpenArena::OpenArena(const artifact::Manifest& manifest, FormulaTable& formulas, KeptBuffers& buffers)
    : formulas_(formulas),
      placer_(placer_for(manifest.open_plan.value())),
      arena_(buffers.add("the arena")),
      stage_of_segment_(segments_of(manifest).size(), -1),
      sizes_(placer_.offsets().size()),
      addresses_(sizes_.size()) {
  const artifact::OpenPlan& plan = manifest.open_plan.value();
  for (int64_t i = 0; i < plan.growing_buffers; ++i)
    growing_.push_back(&buffers.add("an intermediate tensor"));
  std::map<int, Stage> stages;
  for (int i = 0; i < plan.blocks.size(); ++i)
    stages[plan.blocks[i].segment].blocks.emplace_back(i, formulas.add(plan.blocks[i].bytes));
  for (auto& [segment, stage] : stages) {
    stage.segment = segment;
    stage.survivors = survivors_at(segment, manifest);
    stage_of_segment_[segment] = static_cast<int>(stages_.size());
    stages_.push_back(std::move(stage));
  }
}

void OpenArena::begin_run() {
  height_ = {};
  for (GrowingBuffer* buffer : growing_) buffer->grow_to(0);  // a loop without trips writes nothing
}

memory::Height OpenArena::height() const {
  int64_t outside = 0;
  for (const GrowingBuffer* buffer : growing_) outside += buffer->size();
  return {height_.bytes + outside, height_.lower_bound_bytes + outside};
}

void OpenArena::enter(Stage& stage) {
  const bool is_as_before = !take_sizes(stage) && stage.is_placed;
  if (!is_as_before) {
    for (Stage& later : std::span(&stage, &stages_.back() + 1)) later.is_placed = false;
    stage.height = placer_.place(stage.segment, sizes_);
  }
  if (stage.height.bytes > arena_.size() || arena_.data() == nullptr) make_room(stage);
  height_ = height_.joined(stage.height);

  if (base_ != arena_.data()) {
    base_ = arena_.data();
    for (int block = 0; block < addresses_.size(); ++block) locate(block);
    ++moves_;
  } else if (!is_as_before) {
    for (const auto& [block, cell] : stage.blocks) locate(block);
    ++moves_;
  }
  stage.is_placed = true;
}

/// Returns whether any has changed. One beyond the limit counts as just past it, so that no sum overflows.
bool OpenArena::take_sizes(const Stage& stage) {
  bool has_changed = false;
  for (const auto& [block, cell] : stage.blocks) {
    const int64_t bytes = std::clamp<int64_t>(formulas_[cell], 0, limits::kBytes + 1);
    const int64_t padded = (bytes + kBlockAlignment - 1) & -kBlockAlignment;
    has_changed |= std::exchange(sizes_[block], padded) != padded;
  }
  return has_changed;
}

void OpenArena::make_room(const Stage& stage) {
  std::vector<artifact::Slice> kept;
  if (stage.height.bytes > arena_.capacity()) {
    for (const auto& [block, cell] : stage.blocks)
      require_possible("an intermediate tensor", formulas_[cell]);
    for (const int block : stage.survivors) {
      if (sizes_[block] > 0) kept.push_back({placer_.offsets()[block], sizes_[block]});
    }
  }
  arena_.grow_to(stage.height.bytes, kept);
}

}  // namespace sureshot::runtime
