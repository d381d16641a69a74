#include "driver/write_artifact.h"

#include "artifact/write.h"
#include "pack/pack.h"
#include "support/progress.h"

namespace sureshot {

void write_artifact(const std::filesystem::path& destination, const Assembly& assembly, const Graph& graph) {
  const auto write_weights = [&](const artifact::WeightSink& append) {
    constexpr std::array<std::byte, kAlignment> kZeros{};
    int64_t end = 0;
    for (const auto& [value, packing, offset] : assembly.weights) {
      report_progress(offset, assembly.manifest.weights_bytes);
      append(std::span(kZeros).first(offset - end));
      pack(graph[value], packing, [&](std::span<const std::byte> slice) {
        checkpoint();
        append(slice);
      });
      end = offset + packed_bytes(graph[value], packing);
    }
  };
  artifact::write_artifact(destination, assembly.manifest, assembly.code, write_weights);
}

}  // namespace sureshot
