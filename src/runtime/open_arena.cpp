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
      rooms_(sizes_.size()),
      addresses_(sizes_.size()) {
  const artifact::OpenPlan& plan = manifest.open_plan.value();
  for (int64_t i = 0; i < plan.growing_buffers; ++i)
    growing_.push_back(&buffers.add("an intermediate tensor"));
  std::map<int, Stage> stages;
  for (int i = 0; i < plan.blocks.size(); ++i) {
    Stage& stage = stages[plan.blocks[i].segment];
    const FormulaTable::Cell cell = formulas.add(plan.blocks[i].bytes);
    const auto number = std::ranges::find(stage.sizes, cell, &Size::cell) - stage.sizes.begin();
    if (number == std::ssize(stage.sizes)) stage.sizes.push_back({cell});
    stage.blocks.emplace_back(i, number);
  }
  for (auto& [segment, stage] : stages) {
    stage.segment = segment;
    stage.survivors = survivors_at(segment, manifest);
    stage_of_segment_[segment] = static_cast<int>(stages_.size());
    stages_.push_back(std::move(stage));
  }
  find_obstacles(plan.blocks);
}

void OpenArena::find_obstacles(std::span<const artifact::Block> blocks) {
  int first_step = INT32_MAX;  // of the later stages' blocks
  for (auto stage = stages_.rbegin(); stage != stages_.rend(); ++stage) {
    for (const auto& [block, size] : stage->blocks) {
      if (blocks[block].last_step >= first_step) stage->obstacles.push_back({block});
    }
    for (const auto& [block, size] : stage->blocks)
      first_step = std::min(first_step, blocks[block].first_step);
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
  const bool has_changed = take_sizes(stage);
  const bool stays = stage.is_placed && (stage.has_slack ? still_suits(stage) : !has_changed);
  if (!stays) place(stage);
  if (!stage.has_slack && std::exchange(stage.measured_at, size_changes_) != size_changes_)
    stage.height.lower_bound_bytes = placer_.lower_bound(stage.segment, sizes_);
  if (stage.height.bytes > arena_.size() || arena_.data() == nullptr) make_room(stage);
  height_ = height_.joined(stage.height);

  if (base_ != arena_.data()) {
    base_ = arena_.data();
    for (int block = 0; block < addresses_.size(); ++block) locate(block);
    ++moves_;
  } else if (!stays) {
    for (const auto& [block, size] : stage.blocks) locate(block);
    ++moves_;
  }
  stage.is_placed = true;
}

/// Returns whether any has changed. One beyond the limit counts as just past it, so that no sum overflows.
bool OpenArena::take_sizes(Stage& stage) {
  bool has_changed = false;
  for (Size& size : stage.sizes) {
    const int64_t bytes = std::clamp<int64_t>(formulas_[size.cell], 0, limits::kBytes + 1);
    const int64_t padded = (bytes + kBlockAlignment - 1) & -kBlockAlignment;
    has_changed |= std::exchange(size.bytes, padded) != padded;
  }
  if (!has_changed) return false;
  for (const auto& [block, size] : stage.blocks) sizes_[block] = stage.sizes[size].bytes;
  ++size_changes_;
  return true;
}

bool OpenArena::costs_nothing(const memory::Height& height) const {
  return std::max(height.bytes, height.lower_bound_bytes) <= height_.lower_bound_bytes;
}

/// Of one block. It is wasted if the block lives on into a stage that raises the arena.
int64_t OpenArena::most_slack() const {
  constexpr int64_t kShareOfBound = 256;
  return height_.lower_bound_bytes / kShareOfBound;
}

bool OpenArena::still_suits(const Stage& stage) const {
  const auto fits = [&](const Size& size) {
    return size.bytes <= size.room && size.room - size.bytes <= most_slack();
  };
  return costs_nothing(stage.height) && std::ranges::all_of(stage.sizes, fits);
}

/// With slack if its last height gives hope. Later stages keep their places unless its obstacles move.
void OpenArena::place(Stage& stage) {
  const int64_t slack = (most_slack() / 2) & -kBlockAlignment;
  stage.is_placed = false;  // until the arena has room for it
  stage.has_slack = slack > 0 && costs_nothing(stage.height);
  if (stage.has_slack) place(stage, slack);
  stage.has_slack = stage.has_slack && costs_nothing(stage.height);
  if (!stage.has_slack) place(stage, 0);
  stage.measured_at = -1;

  bool have_moved = false;
  for (auto& [block, offset, room] : stage.obstacles) {
    have_moved |= std::exchange(offset, placer_.offsets()[block]) != placer_.offsets()[block];
    have_moved |= std::exchange(room, rooms_[block]) != rooms_[block];
  }
  if (!have_moved) return;
  for (Stage& later : std::span(&stage, &stages_.back() + 1)) later.is_placed = false;
}

void OpenArena::place(Stage& stage, int64_t slack) {
  for (Size& size : stage.sizes) size.room = size.bytes + slack;
  for (const auto& [block, size] : stage.blocks) rooms_[block] = stage.sizes[size].room;
  stage.height = placer_.place(stage.segment, rooms_);
}

void OpenArena::make_room(const Stage& stage) {
  std::vector<artifact::Slice> kept;
  if (stage.height.bytes > arena_.capacity()) {
    for (const Size& size : stage.sizes) require_possible("an intermediate tensor", formulas_[size.cell]);
    for (const int block : stage.survivors) {
      if (sizes_[block] > 0) kept.push_back({placer_.offsets()[block], sizes_[block]});
    }
  }
  arena_.grow_to(stage.height.bytes, kept);
}

}  // namespace sureshot::runtime
