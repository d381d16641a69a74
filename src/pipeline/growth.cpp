#include "pipeline/growth.h"

#include <algorithm>

namespace sureshot {

std::vector<Demand> demands_of(const Storage& storage, std::span<const Launch* const> writers) {
  std::vector<Demand> demands;
  for (const Launch* launch : writers) {
    const te::Operand& result = launch->kernel.output;
    Demand demand{launch->segment, storage.bytes};
    if (storage.is_variable && launch->shift == 0)
      demand.bytes = result.exact_span() * size_of(result.type) + launch->output.offset;
    if (std::ranges::count(demands, demand) == 0) demands.push_back(std::move(demand));
  }
  return demands;
}

}  // namespace sureshot
