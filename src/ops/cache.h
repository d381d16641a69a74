#pragma once

#include "graph/builder.h"

/// Caches: tensors with a row for each position of a sequence, and the batch as their first axis. Each entry
/// of the batch may take its new rows at a position of its own, which only a run knows.
namespace sureshot::ops {

/// Bounds on the positions at which a batch's new rows begin.
struct Starts {
  Dim least;
  Dim greatest;
};

/// What an entry asks of those bounds: they must include `low` and `high`.
struct Claim {
  te::Expr low;
  te::Expr high;
  te::Expr is_valid;
};

/// The tightest bounds, as symbols that all layers which claim alike share. A run fails for `reason` unless
/// each claim is valid, and leaves room for `count` rows in a cache of this length.
Starts bound_starts(Builder& builder, const Dim& batch,
                    const std::function<Claim(const te::Expr& entry)>& claim, const Dim& count,
                    const Dim& length, const std::string& reason);

/// `cache`, with the length `length` along `axis`, after `count` new rows have been written at some starts.
/// `element` gives the rows from the least start to the greatest end, by their indices in the cache; it
/// includes the old ones among them.
Tensor update_cache(const Tensor& cache, int axis, const Starts& starts, const Dim& count, const Dim& length,
                    const Builder::Element& element);

/// `cache` with row i of `rows` at `positions[i]` along `axis`. Positions are as for `gather`, and of equal
/// ones the last wins. It writes all rows from the least to the greatest, so it suits those that are close.
Tensor put_rows(const Tensor& cache, int axis, const Tensor& positions, const Tensor& rows);

}  // namespace sureshot::ops
