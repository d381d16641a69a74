#include "memory/sections.h"

namespace sureshot::memory {

Sections find_sections(std::span<const Buffer> buffers, std::span<const Event> timeline) {
  Sections sections{.lifetimes = std::vector<Stretch>(buffers.size())};
  std::vector<int> live;
  int64_t bytes = 0;
  bool after_start = false;
  for (const auto [buffer, starts] : timeline) {
    if (after_start && !starts) {
      sections.live.push_back(live);
      sections.bytes.push_back(bytes);
    }
    after_start = starts;

    const auto count = static_cast<int>(sections.live.size());
    if (starts) {
      sections.lifetimes[buffer].first = count;
      live.push_back(buffer);
      bytes += buffers[buffer].size;
    } else {
      sections.lifetimes[buffer].last = count - 1;
      std::erase(live, buffer);
      bytes -= buffers[buffer].size;
    }
  }
  return sections;
}

}  // namespace sureshot::memory
