#pragma once

#include <string>
#include <string_view>

namespace sureshot::tensorflow {

/// One of a node's inputs.
struct Reference {
  std::string_view node;
  size_t output = 0;
  bool is_control = false;
};

/// "node", "node:1" or "^node"; in a function, "node:output:0", where the number counts within that output's
/// list.
Reference parse_reference(std::string_view text);

/// A tensor's full name: "x" is "x:0".
std::string tensor_name(std::string_view given);

}  // namespace sureshot::tensorflow
