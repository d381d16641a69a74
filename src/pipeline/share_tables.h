#pragma once

#include "pipeline/select.h"

namespace sureshot {

/// Where a product packs weights of which another kernel reads a few, that one reads the packed copy too. So
/// a language model whose embeddings are tied to its last layer stores them once.
///
/// The picks must be final, which on a GPU they are not until their code is compiled.
void share_tables(const Pipeline& pipeline, Selection& selection);

}  // namespace sureshot
