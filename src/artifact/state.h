#pragma once

#include <optional>
#include <span>

#include "artifact/manifest.h"

/// How a manifest's tensors divide into the caller's, and those that a state keeps.
namespace sureshot::artifact {

inline bool has_state(const Manifest& manifest) { return !manifest.state.tensors.empty(); }

inline std::span<const Tensor> callers_inputs(const Manifest& manifest) {
  return std::span(manifest.inputs).first(manifest.inputs.size() - manifest.state.tensors.size());
}
inline std::span<const Tensor> callers_outputs(const Manifest& manifest) {
  return std::span(manifest.outputs).first(manifest.outputs.size() - manifest.state.tensors.size());
}
inline std::span<const Tensor> kept_inputs(const Manifest& manifest) {
  return std::span(manifest.inputs).last(manifest.state.tensors.size());
}
inline std::span<const Tensor> kept_outputs(const Manifest& manifest) {
  return std::span(manifest.outputs).last(manifest.state.tensors.size());
}

/// The number of the kept tensor that a buffer lies in, as an input or as an output.
inline std::optional<size_t> kept_tensor_of(const Manifest& manifest, const Buffer& buffer) {
  if (buffer.space != Space::Input && buffer.space != Space::Output) return std::nullopt;
  const int64_t first =
      std::ssize(buffer.space == Space::Input ? callers_inputs(manifest) : callers_outputs(manifest));
  return buffer.index < first ? std::nullopt : std::optional<size_t>(buffer.index - first);
}

}  // namespace sureshot::artifact
