#pragma once

#include "frontend/guesses.h"
#include "frontend/sequence.h"

namespace sureshot::frontend {

/// Imports the branches of one model.
class Chooser {
 public:
  using Arm = std::function<Objects()>;

  explicit Chooser(Guesses& guesses) : guesses_(guesses) {}

  /// The results of the arm that a tensor's one element chooses. An arm that is known not to be taken is not
  /// read.
  ///
  /// PyTorch writes `squeeze(dim)` as a branch on a size, whose arms differ in rank. One arm of such a branch
  /// is guessed, at first the one that the usual sizes take, and a run must take that.
  Objects choose(const Tensor& condition, const Arm& then, const Arm& otherwise);

 private:
  Dim decide(const Dim& truth) const;
  Objects merge(Builder& builder, const Dim& truth, const Arm& then, const Arm& otherwise);
  Objects enter(Builder& builder, const Dim& truth, const Arm& arm);
  bool guess(const Dim& truth);

  Guesses& guesses_;
  Shape truths_;  // what is 1 in the arms that are being imported
};

}  // namespace sureshot::frontend
