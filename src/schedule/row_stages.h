#pragma once

#include "te/forms.h"

namespace sureshot {

/// The stages of a row kernel that get a home: those with one value for a row, and, if a schedule says so,
/// those that are costly and are read twice. The others are computed where they are read.
class RowStages {
 public:
  RowStages(const te::Program& program, te::Rows form);

  bool is_per_row(const te::Stage& stage) const { return stage.axes == form_.outer; }
  bool can_keep() const { return keeping_ != recomputing_; }
  const te::Program& program(bool keep) const { return keep ? keeping_ : recomputing_; }

 private:
  te::Rows form_;
  te::Program recomputing_;
  te::Program keeping_;
};

}  // namespace sureshot
