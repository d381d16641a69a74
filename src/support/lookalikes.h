#pragma once

#include <string_view>

#include "support/bytes.h"

namespace sureshot {

/// Refuses, with advice, a file that people often have in place of a model or of an artifact.
void refuse_lookalike(const Bytes& file);

/// The first few KiB, as text.
std::string_view start_of(const Bytes& file);

}  // namespace sureshot
