#include "driver/link_chain.h"

#include <algorithm>

#include "pipeline/plan_storages.h"
#include "schedule/cpu/chain.h"
#include "support/error.h"
#include "support/runs.h"

namespace sureshot {

LinkedChain link_chain(const Pipeline& pipeline, const Selection& selection,
                       std::span<const Launch> launches) {
  LinkedChain chain;
  const auto operand_for = [&](const Argument& argument) {
    const auto found = std::ranges::find_if(chain.arguments, [&](const Argument& known) {
      return known.location.storage == argument.location.storage && known.packing == argument.packing;
    });
    const int operand = static_cast<int>(found - chain.arguments.begin());
    if (found == chain.arguments.end())
      chain.arguments.push_back({{argument.location.storage}, argument.packing});
    return operand;
  };
  const auto number_of = [&](const Launch& launch) -> size_t { return &launch - pipeline.launches.data(); };

  std::vector<cpu::chain::Parts> strips;
  int64_t scratch_bytes = 0;
  for (const std::span<const Launch> strip : runs_of(launches, &Launch::strip)) {
    std::vector<memory::Buffer> own_scratch;
    for (int i = 0; i < strip.size(); ++i)
      own_scratch.push_back({selection.choice_of(number_of(strip[i])).lowered.function.scratch_bytes, i, i});
    const StoragePlan plan = plan_storages(pipeline.storages, Storage::Kind::Scratch, strip, own_scratch);
    scratch_bytes = std::max(scratch_bytes, plan.bytes);

    cpu::chain::Parts& parts = strips.emplace_back();
    for (size_t i = 0; i < strip.size(); ++i) {
      const size_t launch = number_of(strip[i]);
      CHECK(strip[i].shift == 0);
      parts.push_back({static_cast<int64_t>(selection.choice_of_launch[launch]),
                       selection.choice_of(launch).lowered.function.tasks.value(),
                       {{.offset = plan.others[i]}}});
      for (const Argument& argument : selection.arguments_of(pipeline, launch)) {
        const auto [storage, offset] = argument.location;
        parts.back().addresses.push_back(
            plan.storages.contains(storage)
                ? cpu::chain::Address{.offset = plan.storages.at(storage) + offset}
                : cpu::chain::Address{operand_for(argument), offset});
      }
    }
  }
  chain.function = cpu::chain::lower(strips, static_cast<int>(chain.arguments.size()), scratch_bytes);
  return chain;
}

}  // namespace sureshot
