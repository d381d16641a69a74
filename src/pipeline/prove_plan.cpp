#include "pipeline/prove_plan.h"

#include <algorithm>

#include "memory/verify.h"
#include "pipeline/flow.h"

namespace sureshot {
namespace {

/// When a storage's contents are needed.
struct Need {
  int first = INT32_MAX;
  int last = -1;
  Flow::Nodes uses;
  Flow::Nodes writes;
  Flow::Nodes passed;  // the nodes that they must outlast

  void include(int64_t time) {
    first = std::min(first, static_cast<int>(time));
    last = std::max(last, static_cast<int>(time));
  }
};

/// An overwritten input counts as used until the moment before.
std::map<int, Need> find_uses(std::span<const Storage> storages, Storage::Kind kind,
                              std::span<const Launch> launches) {
  std::map<int, Need> needs;
  for (const Launch& launch : launches) {
    const int64_t time = kind == Storage::Kind::Arena ? launch.step : &launch - launches.data();
    const auto use = [&](int storage, int64_t when) {
      if (storages[storage].kind != kind) return;
      needs[storage].include(when);
      needs[storage].uses.insert(launch.segment);
      if (storage == launch.output.storage) needs[storage].writes.insert(launch.segment);
    };
    use(launch.output.storage, time);
    for (int i = 0; i < launch.inputs.size(); ++i)
      use(launch.inputs[i].storage, launch.overwrites == i ? time - 1 : time);
  }
  return needs;
}

/// Any write of a variable may be for any later use. Another storage is written afresh, in one segment, on
/// every way to a use.
Flow::Nodes passed_by(const Need& need, bool is_variable, const Flow& flow) {
  if (is_variable) {
    Flow::Nodes passed = flow.before(need.uses);
    const Flow::Nodes written = flow.after(need.writes);
    std::erase_if(passed, [&](int node) { return !written.contains(node); });
    return passed;
  }
  CHECK_EQ(need.writes.size(), 1);
  Flow::Nodes passed = flow.before(need.uses, *need.writes.begin());
  CHECK(!passed.contains(flow.start())) << "a storage may be read before it is written";
  passed.erase(*need.writes.begin());
  return passed;
}

std::map<int, Need> find_needs(std::span<const Storage> storages, Storage::Kind kind,
                               std::span<const Launch> launches, const Script& script) {
  std::map<int, Need> needs = find_uses(storages, kind, launches);
  if (!has_control_flow(script)) return needs;
  const Flow flow(script);
  for (auto& [storage, need] : needs) {
    need.passed = passed_by(need, storages[storage].is_variable, flow);
    for (const int node : need.passed) {
      const auto own = std::ranges::equal_range(launches, node, {}, &Launch::segment);
      if (own.empty()) continue;
      need.include(own.front().step);
      need.include(own.back().step);
    }
  }
  return needs;
}

/// An overwritten input must lie just where its result does.
template <typename PlaceOf>
void prove_overwrites(std::span<const Storage> storages, Storage::Kind kind, std::span<const Launch> launches,
                      const PlaceOf& place_of) {
  for (const Launch& launch : launches) {
    if (!launch.overwrites || storages[launch.output.storage].kind != kind) continue;
    const Location& input = launch.inputs[*launch.overwrites];
    CHECK(place_of(input) == place_of(launch.output));
    CHECK(storages[input.storage].bytes == storages[launch.output.storage].bytes);
  }
}

class OpenProof {
 public:
  OpenProof(const OpenStoragePlan& plan, const Pipeline& pipeline)
      : plan_(plan), pipeline_(pipeline), flow_(pipeline.script) {
    for (const Launch& launch : pipeline.launches) {
      const Storage& result = pipeline.storages[launch.output.storage];
      if (result.kind == Storage::Kind::Symbol) set_by_kernels_.emplace(launch.segment, result.index);
    }
  }

  void run() const {
    const auto needs =
        find_needs(pipeline_.storages, Storage::Kind::Arena, pipeline_.launches, pipeline_.script);
    std::multimap<std::pair<int, int>, const Need*> by_home;
    for (const auto& [storage, need] : needs) {
      if (plan_.block_of.contains(storage)) {
        prove_block(storage, need);
      } else {
        prove_growth(storage, need);
      }
      const auto [begin, end] = by_home.equal_range(home_of(storage));
      for (auto other = begin; other != end; ++other)
        CHECK(other->second->last < need.first || need.last < other->second->first);
      by_home.emplace(home_of(storage), &need);
    }
    prove_overwrites(pipeline_.storages, Storage::Kind::Arena, pipeline_.launches,
                     [&](const Location& at) { return std::pair(home_of(at.storage), at.offset); });
  }

 private:
  /// Its block and its growing buffer, of which one is -1.
  std::pair<int, int> home_of(int storage) const {
    if (plan_.block_of.contains(storage)) return {plan_.block_of.at(storage), -1};
    return {-1, plan_.growing_of.at(storage)};
  }

  void prove_block(int storage, const Need& need) const {
    const int block = plan_.block_of.at(storage);
    const auto [first_step, last_step, stage] = plan_.lives[block];
    CHECK(plan_.sizes[block] == pipeline_.storages[storage].bytes);
    CHECK(first_step <= need.first && need.last <= last_step) << "@" << storage << " outlives its block";
    CHECK(!flow_.before(need.uses, stage).contains(flow_.start())) << "@" << storage << " is not placed";
    CHECK(!need.passed.contains(stage)) << "@" << storage << " moves while it is needed";
    const std::set<int> symbols = symbols_in(plan_.sizes[block]);
    for (const int node : flow_.before(need.writes, stage)) {
      for (const int symbol : symbols) {
        CHECK(!flow_.symbols_set_by(node).contains(symbol) && !set_by_kernels_.contains({node, symbol}))
            << "the size of @" << storage << " changes after it is placed";
      }
    }
  }

  void prove_growth(int storage, const Need& need) const {
    const std::vector<Room>& rooms = plan_.growing[plan_.growing_of.at(storage)];
    for (const int segment : need.writes) CHECK_GT(std::ranges::count(rooms, segment, &Room::segment), 0);
  }

  const OpenStoragePlan& plan_;
  const Pipeline& pipeline_;
  Flow flow_;
  std::set<std::pair<int, int>> set_by_kernels_;  // a segment, and a symbol
};

}  // namespace

void prove(const StoragePlan& plan, std::span<const Storage> storages, Storage::Kind kind,
           std::span<const Launch> launches, std::span<const memory::Buffer> others, const Script& script) {
  prove_overwrites(storages, kind, launches,
                   [&](const Location& at) { return plan.storages.at(at.storage) + at.offset; });
  std::vector<memory::Buffer> buffers(others.begin(), others.end());
  memory::Plan offsets{plan.others, plan.bytes, plan.lower_bound_bytes};
  for (const auto& [storage, need] : find_needs(storages, kind, launches, script)) {
    buffers.push_back({storages[storage].bytes.planned(), need.first, need.last});
    offsets.offsets.push_back(plan.storages.at(storage));
  }
  memory::verify(buffers, offsets);
}

void prove(const OpenStoragePlan& plan, const Pipeline& pipeline, std::span<const memory::Sample> samples) {
  OpenProof(plan, pipeline).run();
  memory::Placer placer(plan.lives, plan.orders);
  for (const memory::Sample& sizes : samples) {
    const int64_t bytes = placer.place_all(sizes).bytes;
    memory::verify(buffers_of(plan.lives, sizes),
                   {{placer.offsets().begin(), placer.offsets().end()}, bytes});
  }
}

}  // namespace sureshot
