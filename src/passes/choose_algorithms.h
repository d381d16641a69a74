#pragma once

#include "passes/market.h"

namespace sureshot {

struct Algorithms {
  bool winograd = false;
  bool separable = false;  ///< a pool may go along one axis at a time
  bool online_softmax = false;
  bool saves_memory =
      false;  ///< attention's scores are not to be stored, unless that is several times faster
  bool on_cpu = false;
  bool typed_products = false;  ///< zero points and scales may move, so that factors fit a dot instruction
  bool to_bytes = false;        ///< products of floats may be quantised
  bool to_bf16 = false;         ///< products with bfloat16 weights may round their other factor too
  /// If dot instructions take int8 weights as they are, the types of the bytes that they take with them.
  std::vector<DType> dot_bytes;
};

/// Computes each layer by the algorithm with the lowest predicted total: as it is, a convolution by
/// Winograd's with one size of tile or another, a pool along one axis at a time, attention in one kernel, or
/// a product in narrower types.
Graph choose_algorithms(Graph graph, const Algorithms& allowed, const Judge& judge);

}  // namespace sureshot
