#include "pipeline/plan_storages.h"

#include "pipeline/prove_plan.h"
#include "pipeline/tenancy.h"
#include "support/arithmetic.h"
#include "support/limits.h"
#include "support/text.h"

namespace sureshot {

StoragePlan plan_storages(std::span<const Storage> storages, Storage::Kind kind,
                          std::span<const Launch> launches, std::span<const memory::Buffer> others,
                          const Script& script) {
  const auto [tenants, tenant_of] = find_tenancy(storages, kind, launches, script);
  std::vector<memory::Buffer> buffers(others.begin(), others.end());
  for (const Tenancy::Tenant& tenant : tenants) buffers.push_back(tenant.life);
  for (memory::Buffer& buffer : buffers) buffer.size = round_up(buffer.size, kAlignment);

  const memory::Plan plan = memory::plan_arena(buffers, kAlignment);
  if (plan.arena_bytes > limits::kBytes)
    refuse("the tensors that live at once take {}, and the most is 1 TiB", describe_bytes(plan.arena_bytes));
  StoragePlan result{{},
                     {plan.offsets.begin(), plan.offsets.begin() + std::ssize(others)},
                     plan.arena_bytes,
                     plan.lower_bound_bytes};
  for (const auto& [storage, tenant] : tenant_of)
    result.storages.emplace(storage, plan.offsets[others.size() + tenant]);
  for (size_t i = 0; i < tenants.size(); ++i)
    result.lives.emplace(tenants[i].storage, buffers[others.size() + i]);
  prove(result, storages, kind, launches, others, script);
  return result;
}

}  // namespace sureshot
