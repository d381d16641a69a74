#include "pipeline/plan_storages.h"

#include <algorithm>

#include "memory/verify.h"
#include "support/arithmetic.h"
#include "support/limits.h"
#include "support/text.h"

namespace sureshot {
namespace {

int time_of(const Launch& launch, Storage::Kind kind, std::span<const Launch> all) {
  return static_cast<int>(kind == Storage::Kind::Arena ? launch.step : &launch - all.data());
}

/// Works the lifetimes out anew, and takes no two storages for one. An overwritten input must lie just where
/// its result does, and counts as used until the moment before.
void prove(const StoragePlan& plan, std::span<const Storage> storages, Storage::Kind kind,
           std::span<const Launch> launches, std::span<const memory::Buffer> others) {
  std::map<int, std::vector<int>> times;
  for (const Launch& launch : launches) {
    const int time = time_of(launch, kind, launches);
    times[launch.output.storage].push_back(time);
    for (int i = 0; i < launch.inputs.size(); ++i) {
      const auto [storage, offset] = launch.inputs[i];
      const bool is_overwritten = launch.overwrites == i && storages[storage].kind == kind;
      times[storage].push_back(is_overwritten ? time - 1 : time);
      if (is_overwritten) {
        CHECK_EQ(plan.storages.at(storage) + offset,
                 plan.storages.at(launch.output.storage) + launch.output.offset);
        CHECK(storages[storage].bytes == storages[launch.output.storage].bytes);
      }
    }
  }

  std::vector<memory::Buffer> buffers(others.begin(), others.end());
  memory::Plan offsets{plan.others, plan.bytes, plan.lower_bound_bytes};
  for (const auto& [storage, all] : times) {
    if (storages[storage].kind != kind) continue;
    buffers.push_back({storages[storage].bytes.planned(), std::ranges::min(all), std::ranges::max(all)});
    offsets.offsets.push_back(plan.storages.at(storage));
  }
  memory::verify(buffers, offsets);
}

}  // namespace

StoragePlan plan_storages(std::span<const Storage> storages, Storage::Kind kind,
                          std::span<const Launch> launches, std::span<const memory::Buffer> others) {
  std::vector<memory::Buffer> buffers(others.begin(), others.end());
  std::map<int, size_t> buffer_of;
  std::vector<int> owners;
  for (const Launch& launch : launches) {
    const int time = time_of(launch, kind, launches);
    const auto use = [&](int storage) {
      if (storages[storage].kind != kind) return;
      const auto [entry, is_new] = buffer_of.emplace(storage, buffers.size());
      if (is_new) {
        buffers.push_back({storages[storage].bytes.planned(), time, time});
        owners.push_back(storage);
      }
      buffers[entry->second].last_step = time;
    };
    for (const Location& input : launch.inputs) use(input.storage);
    if (launch.overwrites && storages[launch.output.storage].kind == kind)
      buffer_of.emplace(launch.output.storage, buffer_of.at(launch.inputs[*launch.overwrites].storage));
    use(launch.output.storage);
  }
  for (memory::Buffer& buffer : buffers) buffer.size = round_up(buffer.size, kAlignment);

  const memory::Plan plan = memory::plan_arena(buffers, kAlignment);
  if (plan.arena_bytes > limits::kBytes)
    refuse("the tensors that live at once take {}, and the most is 1 TiB", describe_bytes(plan.arena_bytes));
  StoragePlan result{{},
                     {plan.offsets.begin(), plan.offsets.begin() + std::ssize(others)},
                     plan.arena_bytes,
                     plan.lower_bound_bytes};
  for (const auto& [storage, buffer] : buffer_of) result.storages.emplace(storage, plan.offsets[buffer]);
  for (const int storage : owners) result.lives.emplace(storage, buffers[buffer_of.at(storage)]);
  prove(result, storages, kind, launches, others);
  return result;
}

}  // namespace sureshot
