#pragma once

#include "cli/array.h"

namespace sureshot::cli {

/// Reads what `numpy.savez` or `numpy.savez_compressed` wrote.
std::vector<Array> read_npz(const std::string& path);

/// Writes the file whole or not at all.
void write_npz(const std::string& path, const std::vector<Array>& arrays);

}  // namespace sureshot::cli
