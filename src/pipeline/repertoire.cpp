#include "pipeline/repertoire.h"

#include <algorithm>

#include "schedule/cpu/sketches.h"

namespace sureshot {

std::vector<std::unique_ptr<Space>> Repertoire::contenders(std::vector<std::unique_ptr<Space>> spaces) const {
  if (measures || spaces.size() <= 1) return spaces;
  if (spaces.back()->sketch() == cpu::kDecodeAttention.name) spaces.erase(spaces.begin());
  if (std::ranges::count(cpu::kSketches, spaces.front()->sketch(), &Sketch::name) > 0) return spaces;
  const auto is_timed = [&](const std::unique_ptr<Space>& space) { return timed.contains(space->sketch()); };
  const bool has_untried = !std::ranges::all_of(std::span(spaces).subspan(1), is_timed);
  if (untimed && has_untried) {  // an estimate cannot be compared with one that timings have corrected
    std::erase_if(spaces, is_timed);
  } else if (std::ranges::any_of(spaces, is_timed)) {
    std::erase_if(spaces, std::not_fn(is_timed));
  } else {
    spaces.resize(1);
  }
  return spaces;
}

}  // namespace sureshot
