#include "toolchain/import.h"

#include "frontend/expressions/import.h"
#include "frontend/format.h"
#include "frontend/onnx/import.h"
#include "frontend/onnx/outline.h"
#include "frontend/tensorflow/import.h"
#include "frontend/walk.h"
#include "support/error.h"

namespace sureshot::toolchain {
namespace {

std::pair<Bytes, frontend::Format> open(const ModelSource& model) {
  const Bytes bytes = model.bytes ? *model.bytes : frontend::map_model(model.path);
  return {bytes, frontend::within(model.path, [&] { return frontend::format_of(bytes); })};
}

}  // namespace

Graph import(const ModelSource& model, const CompileOptions& options, const Target& target) {
  const frontend::ImportOptions given{options, model.offers, model.has_file,
                                      target.gpu ? Threads::Many : Threads::Few};
  const auto [bytes, format] = open(model);
  switch (format) {
    case frontend::Format::Onnx: return onnx::import_model(bytes, model.path, given);
    case frontend::Format::GraphDef: return tensorflow::import_model(bytes, model.path, given);
    default: return expressions::import_model(bytes, given);
  }
}

std::string outline_of(const ModelSource& model) {
  const std::pair<Bytes, frontend::Format> opened = open(model);
  return frontend::within(model.path, [&] {
    if (opened.second != frontend::Format::Onnx)
      refuse("this is not an ONNX model; sureshot.compile takes it");
    return onnx::outline_of(opened.first);
  });
}

}  // namespace sureshot::toolchain
