#pragma once

#include <filesystem>

namespace sureshot {

/// Whether a model may read the file that it names by `location`. That must lie under the model's folder,
/// also once links are followed; but where the model is itself a link into a cache, its data may lie there
/// too.
///
/// A file that is missing is allowed, so that opening it says what is wrong.
bool is_beside_model(const std::filesystem::path& model, const std::filesystem::path& location);

}  // namespace sureshot
