#pragma once

#include "pipeline/select.h"

namespace sureshot {

/// Where the rows of a product, or the queries of attention, range widely, the launch becomes several: each
/// for a part of the range, and with usual sizes in the middle of that part.
Pipeline split_ranges(Pipeline pipeline, std::span<const Symbol> symbols);

/// Joins neighbouring parts again where one schedule suits both.
void join_ranges(Pipeline& pipeline, Selection& selection);

}  // namespace sureshot
