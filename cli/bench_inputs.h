#pragma once

#include <map>

#include "artifact/manifest.h"
#include "cli/array.h"
#include "runtime/client/client.h"

// What `bench` runs a model on.
namespace sureshot::cli {

/// What `--dim` gives, what the model requires, or else the largest; one that only a state has is the least.
/// A name that several symbols share sets all that are not given by their own, but for those that follow from
/// the others.
std::vector<int64_t> symbols_for(const artifact::Manifest& manifest,
                                 const std::map<std::string, int64_t>& given);

/// Those that the inputs' shapes give, with a fresh state. Those that a run sets are left at 0.
std::vector<int64_t> symbols_of(const artifact::Manifest& manifest, const std::vector<Array>& inputs);

/// Floats are seeded. Integers are 0, the one index that every table has; but with a state they are 1, since
/// a decoder reads its length from the ones in its mask.
std::vector<Array> seeded_inputs(const client::Model& model, const artifact::Manifest& manifest,
                                 std::span<const int64_t> symbols);

/// Whether a symbol of the size is one that the run sets.
bool is_set_by_run(const Dim& size, const artifact::Manifest& manifest);

}  // namespace sureshot::cli
