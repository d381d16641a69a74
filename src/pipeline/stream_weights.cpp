#include "pipeline/stream_weights.h"

#include <map>

#include "pipeline/plan_storages.h"
#include "support/arithmetic.h"

namespace sureshot {
namespace {

int64_t total_of(std::span<const WeightRange> ranges) {
  int64_t bytes = 0;
  for (const WeightRange& range : ranges) bytes += range.size;
  return bytes;
}

/// A layer's weights and its bias lie side by side and live alike, so they need only one copy.
void merge_neighbours(WeightStream& stream) {
  std::vector<WeightStream::Stay> merged;
  std::vector<size_t> renumbered;
  for (const WeightStream::Stay& stay : stream.stays) {
    WeightStream::Stay* last = merged.empty() ? nullptr : &merged.back();
    if (last != nullptr && round_up(last->from + last->life.size, kAlignment) == stay.from &&
        last->first_reader == stay.first_reader && last->life.last_step == stay.life.last_step) {
      last->life.size = stay.from + stay.life.size - last->from;
    } else {
      merged.push_back(stay);
    }
    renumbered.push_back(merged.size() - 1);
  }
  stream.stays = std::move(merged);
  for (std::vector<size_t>& stays : stream.stay_of) {
    for (size_t& stay : stays) stay = renumbered[stay];
  }
}

}  // namespace

WeightStream stream_weights(std::span<const std::vector<WeightRange>> read_by_launch, int64_t window_bytes) {
  WeightStream stream;
  std::map<std::pair<int64_t, int64_t>, size_t> latest;  // the stay of each range
  int begin = 0;
  int64_t ahead = 0;  // read by the launches after `begin`
  for (int launch = 0; launch < read_by_launch.size(); ++launch) {
    if (launch > 0) ahead += total_of(read_by_launch[launch]);
    while (ahead > window_bytes && begin + 1 < launch) ahead -= total_of(read_by_launch[++begin]);

    std::vector<size_t>& stays = stream.stay_of.emplace_back();
    for (const auto& [offset, size] : read_by_launch[launch]) {
      const int64_t from = offset / kAlignment * kAlignment;
      const auto [entry, is_new] = latest.try_emplace({from, offset + size});
      if (is_new || stream.stays[entry->second].life.last_step + 1 < begin) {
        entry->second = stream.stays.size();
        stream.stays.push_back({from, {offset + size - from, begin, launch}, launch});
      }
      stream.stays[entry->second].life.last_step = launch;
      stays.push_back(entry->second);
    }
  }
  merge_neighbours(stream);
  return stream;
}

}  // namespace sureshot
