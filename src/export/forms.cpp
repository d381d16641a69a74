#include "export/forms.h"

#include <fmt/format.h>

#include "support/text.h"

namespace sureshot::project {

std::string fill_in(std::string_view form, const Fields& fields) {
  std::string text;
  for (size_t open = 0; (open = form.find('@')) != std::string_view::npos;) {
    const size_t close = form.find('@', open + 1);
    text += form.substr(0, open);
    text += fields.at(std::string(form.substr(open + 1, close - open - 1)));
    form.remove_prefix(close + 1);
  }
  return text += form;
}

std::string c_type(DType type) {
  if (type == DType::Bool) return "bool";
  if (is_half(type)) return "uint16_t";
  if (is_float(type)) return type == DType::F32 ? "float" : "double";
  return fmt::format("{}_t", name_of(type));
}

std::string c_string(const std::string& name) {
  std::string text;
  for (const unsigned char byte : printable(name)) {
    const bool is_plain = byte < 0x7f && byte != '"' && byte != '\\' && byte != '?';
    text += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:03o}", byte);
  }
  return '"' + text + '"';
}

std::vector<Parameter> parameters_of(const artifact::Manifest& manifest) {
  std::vector<Parameter> parameters;
  for (size_t i = 0; i < manifest.inputs.size(); ++i)
    parameters.push_back({fmt::format("input{}", i), false, manifest.inputs[i]});
  for (size_t i = 0; i < manifest.outputs.size(); ++i)
    parameters.push_back({fmt::format("output{}", i), true, manifest.outputs[i]});
  return parameters;
}

}  // namespace sureshot::project
