#pragma once

#include <nlohmann/json_fwd.hpp>

#include "driver/compile.h"

namespace sureshot::tuner {

/// A kernel of a real network as the prior keeps it: fused, but not yet flattened, so that it can be resized,
/// and before the passes that depend on the target and the precision.
struct Layer {
  te::Kernel kernel;
  std::vector<int> given;  ///< the inputs that are the model's own

  bool operator==(const Layer&) const = default;
};

/// The kernel as records keep one, with one more key.
void to_json(nlohmann::json& json, const Layer& layer);
void from_json(const nlohmann::json& json, Layer& layer);

struct FoundLayer {
  Layer layer;
  std::vector<std::string> sources;  ///< the model's nodes that it stands for
};

/// One for each launch of fixed sizes. What may run in several kernels or in one, as attention may, is there
/// in both ways.
std::vector<FoundLayer> layers_of(Graph imported, const CompileJob& job);

/// What a compile would launch for a layer that lay between others: one kernel, say, or the stages of
/// Winograd's algorithm for each strip. With `channels_last`, an image that the caller gives is NHWC.
std::vector<te::Kernel> kernels_of(const Layer& layer, CompileJob job, bool channels_last);

}  // namespace sureshot::tuner
