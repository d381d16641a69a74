#include "pipeline/tenancy.h"

#include <algorithm>

namespace sureshot {
namespace {

using Tenant = Tenancy::Tenant;

/// `body` is all the launches of one loop.
void extend_over(std::span<const Launch> body, bool is_variable, Tenant& tenant) {
  const auto first_inside = std::ranges::lower_bound(tenant.users, &body.front());
  if (first_inside == tenant.users.end() || *first_inside > &body.back()) return;
  memory::Buffer& life = tenant.life;
  if (is_variable) life.first_step = std::min(life.first_step, static_cast<int>(body.front().step));
  if (is_variable || first_inside != tenant.users.begin())
    life.last_step = std::max(life.last_step, static_cast<int>(body.back().step));
}

}  // namespace

Tenancy find_tenancy(std::span<const Storage> storages, Storage::Kind kind, std::span<const Launch> launches,
                     const Script& script) {
  Tenancy tenancy;
  std::vector<Tenant>& tenants = tenancy.tenants;
  std::map<int, size_t>& tenant_of = tenancy.tenant_of;
  for (const Launch& launch : launches) {
    const int time = static_cast<int>(kind == Storage::Kind::Arena ? launch.step : &launch - launches.data());
    const auto use = [&](int storage) -> Tenant& {
      const auto [entry, is_new] = tenant_of.emplace(storage, tenants.size());
      if (is_new)
        tenants.push_back({storage, {std::max<int64_t>(storages[storage].bytes.planned(), 0), time, time}});
      Tenant& tenant = tenants[entry->second];
      tenant.life.last_step = time;
      tenant.users.push_back(&launch);
      return tenant;
    };
    for (const Location& input : launch.inputs) {
      if (storages[input.storage].kind == kind) use(input.storage);
    }
    if (storages[launch.output.storage].kind != kind) continue;
    if (launch.overwrites)
      tenant_of.emplace(launch.output.storage, tenant_of.at(launch.inputs[*launch.overwrites].storage));
    use(launch.output.storage).writers.push_back(&launch);
  }

  for (const auto [first, last] : loops_of(script)) {
    const std::span<const Launch> body(std::ranges::lower_bound(launches, first, {}, &Launch::segment),
                                       std::ranges::upper_bound(launches, last, {}, &Launch::segment));
    if (body.empty()) continue;
    for (Tenant& tenant : tenants) extend_over(body, storages[tenant.storage].is_variable, tenant);
  }
  return tenancy;
}

}  // namespace sureshot
