#include "pipeline/plan_open.h"

#include <algorithm>
#include <random>
#include <set>

#include "memory/choose_orders.h"
#include "pipeline/prove_plan.h"
#include "pipeline/stages.h"
#include "pipeline/tenancy.h"
#include "support/arithmetic.h"
#include "support/formula_table.h"
#include "support/limits.h"

namespace sureshot {
namespace {

using Tenant = Tenancy::Tenant;

/// Placing takes time for each pair of blocks that live at once, and a detector may keep hundreds of small
/// ones.
constexpr size_t kMostLiveBlocks = 48;
constexpr size_t kProvedSamples = 16;

Claim claim_of(const Storage& storage, const Tenant& tenant) {
  Claim claim{storage.bytes, storage.is_variable};
  for (const Launch* launch : tenant.users) claim.uses.push_back(launch->segment);
  for (const Launch* launch : tenant.writers) claim.writes.push_back(launch->segment);
  return claim;
}

/// Whether a run needs all of it, whichever way it takes. Else its size might be that of an arm not taken.
bool is_always_filled(const Storage& storage, const Tenant& tenant, std::span<const Room> rooms) {
  // A variable that is no loop's rows has two assignments, but that of an empty tensor takes no launch.
  if (storage.is_variable && !rooms.empty() && tenant.writers.front()->shift == 0 &&
      rooms.front().segment == rooms.back().segment)
    return false;
  return std::ranges::all_of(rooms, [&](const Room& room) {
    return std::ranges::count(rooms, Room{room.segment, storage.bytes}) > 0;
  });
}

/// The tenants that stay outside the arena, so that few blocks live at once. They are those that live
/// longest, and so have least to gain from sharing memory.
std::set<const Tenant*> crowded_out(std::span<const Tenant> tenants) {
  std::set<const Tenant*> outside;
  std::set<std::pair<int, const Tenant*>> live;  // by their last steps
  for (const Tenant& tenant : tenants) {
    while (!live.empty() && live.begin()->first < tenant.life.first_step) live.erase(live.begin());
    live.emplace(tenant.life.last_step, &tenant);
    if (live.size() > kMostLiveBlocks) outside.insert(live.extract(std::prev(live.end())).value().second);
  }
  return outside;
}

/// The usual values of the symbols, those scaled all alike, and those scaled each by a factor of its own.
std::vector<std::vector<int64_t>> sample_points(std::span<const Symbol> symbols) {
  constexpr int kMostDoublings = 6;
  constexpr int kScattered = 243;
  std::vector<std::vector<int64_t>> points;
  const auto add_point = [&](const auto& doublings) {
    std::vector<int64_t>& point = points.emplace_back();
    for (const Symbol& symbol : symbols) {
      const int64_t usual = std::clamp<int64_t>(symbol.typical(), 1, limits::kSize);
      const int64_t scaled = (usual << (kMostDoublings + doublings())) >> kMostDoublings;
      point.push_back(std::clamp(std::max<int64_t>(scaled, 1), symbol.range.min, symbol.range.max));
    }
  };
  for (const int doublings : {0, -6, -5, -4, -3, -2, -1, 1, 2, 3, 4, 5, 6})
    add_point([&] { return doublings; });
  std::minstd_rand random(1);
  for (int i = 0; i < kScattered; ++i)
    add_point([&] { return static_cast<int>(random() % (2 * kMostDoublings + 1)) - kMostDoublings; });
  return points;
}

std::vector<memory::Sample> samples_of(std::span<const Dim> sizes, std::span<const Symbol> symbols) {
  FormulaTable table(symbols.size());
  std::vector<FormulaTable::Cell> cells;
  for (const Dim& size : sizes) cells.push_back(table.add(size));
  std::vector<memory::Sample> samples;
  for (const std::vector<int64_t>& point : sample_points(symbols)) {
    for (int symbol = 0; symbol < point.size(); ++symbol) table.set(symbol, point[symbol]);
    memory::Sample& sample = samples.emplace_back();
    for (const FormulaTable::Cell cell : cells)
      sample.push_back(round_up(std::clamp<int64_t>(table[cell], 0, limits::kBytes), kAlignment));
  }
  return samples;
}

class OpenPlanner {
 public:
  OpenPlanner(const Pipeline& pipeline, std::span<const memory::Buffer> others)
      : pipeline_(pipeline),
        others_(others),
        tenancy_(find_tenancy(pipeline.storages, Storage::Kind::Arena, pipeline.launches, pipeline.script)) {}

  OpenStoragePlan run(std::span<const Symbol> symbols) && {
    const std::vector<std::optional<int>> stages = choose_stages(pipeline_, claims());
    for (size_t i = 0; i < others_.size(); ++i) add_block(others_[i].size, others_[i], stages[i].value());
    const std::set<const Tenant*> outside = crowded_out(tenancy_.tenants);
    for (size_t i = 0; i < tenancy_.tenants.size(); ++i) {
      const Tenant& tenant = tenancy_.tenants[i];
      add_tenant(tenant, outside.contains(&tenant) ? std::nullopt : stages[others_.size() + i]);
    }
    for (const auto& [storage, tenant] : tenancy_.tenant_of) {
      const int owner = tenancy_.tenants[tenant].storage;
      std::map<int, int>& numbers = plan_.block_of.contains(owner) ? plan_.block_of : plan_.growing_of;
      numbers.emplace(storage, numbers.at(owner));
    }

    const std::vector<memory::Sample> samples = samples_of(plan_.sizes, symbols);
    plan_.orders = memory::choose_orders(plan_.lives, samples);
    show_at(samples.front());
    prove(plan_, pipeline_, std::span(samples).first(kProvedSamples));
    return std::move(plan_);
  }

 private:
  std::vector<Claim> claims() const {
    std::vector<Claim> all;
    for (const memory::Buffer& other : others_) {
      const int segment =
          std::ranges::lower_bound(pipeline_.launches, other.first_step, {}, &Launch::step)->segment;
      all.push_back({other.size, false, {segment}, {segment}});
    }
    for (const Tenant& tenant : tenancy_.tenants)
      all.push_back(claim_of(pipeline_.storages[tenant.storage], tenant));
    return all;
  }

  void add_block(const Dim& bytes, const memory::Buffer& life, int stage) {
    plan_.lives.push_back({life.first_step, life.last_step, stage});
    plan_.sizes.push_back(bytes);
  }

  void add_tenant(const Tenant& tenant, std::optional<int> stage) {
    const Storage& storage = pipeline_.storages[tenant.storage];
    std::vector<Room> rooms = rooms_of(storage, tenant.writers);
    if (stage && is_always_filled(storage, tenant, rooms)) {
      plan_.block_of.emplace(tenant.storage, plan_.lives.size());
      add_block(storage.bytes, tenant.life, *stage);
    } else {
      plan_.growing_of.emplace(tenant.storage, plan_.growing.size());
      plan_.growing.push_back(std::move(rooms));
    }
  }

  void show_at(const memory::Sample& sizes) {
    memory::Placer placer(plan_.lives, plan_.orders);
    const memory::Height height = placer.place_all(sizes);
    const std::span<const int64_t> offsets = placer.offsets();
    StoragePlan& usual = plan_.usual;
    usual = {
        {}, {offsets.begin(), offsets.begin() + std::ssize(others_)}, height.bytes, height.lower_bound_bytes};
    for (const Tenant& tenant : tenancy_.tenants) {
      memory::Buffer life = tenant.life;
      if (const auto block = plan_.block_of.find(tenant.storage); block != plan_.block_of.end()) {
        life.size = sizes[block->second];
        usual.storages.emplace(tenant.storage, offsets[block->second]);
      } else {
        life = {round_up(std::min(life.size, limits::kBytes), kAlignment), 0,
                static_cast<int>(pipeline_.launches.back().step)};
        usual.storages.emplace(tenant.storage, std::exchange(usual.bytes, usual.bytes + life.size));
        usual.lower_bound_bytes += life.size;
      }
      usual.lives.emplace(tenant.storage, life);
    }
  }

  const Pipeline& pipeline_;
  std::span<const memory::Buffer> others_;
  Tenancy tenancy_;
  OpenStoragePlan plan_;
};

}  // namespace

bool needs_open_plan(const Pipeline& pipeline) {
  return std::ranges::any_of(pipeline.launches, [&](const Launch& launch) {
    const Storage& result = pipeline.storages[launch.output.storage];
    return result.kind == Storage::Kind::Arena && result.bytes.is_open();
  });
}

OpenStoragePlan plan_open(const Pipeline& pipeline, std::span<const Symbol> symbols,
                          std::span<const memory::Buffer> others) {
  return OpenPlanner(pipeline, others).run(symbols);
}

}  // namespace sureshot
