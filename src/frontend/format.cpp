#include "frontend/format.h"

#include "frontend/protobuf.h"
#include "support/error.h"
#include "support/lookalikes.h"
#include "support/mapped_file.h"

namespace sureshot::frontend {
namespace {

using namespace protobuf;

constexpr std::string_view kFromSavedModel = R"(  model = tf.saved_model.load("FOLDER")
  function = model.signatures["serving_default"])";
constexpr std::string_view kFromKeras = R"(  model = tf.keras.models.load_model("FILE")
  function = tf.function(model).get_concrete_function(tf.TensorSpec(model.input_shape, tf.float32)))";
constexpr std::string_view kFromFunction =
    "  function = tf.function(model).get_concrete_function(EXAMPLE_INPUTS)";

std::string how_to_freeze(std::string_view loading) {
  return fmt::format(R"(freeze it, and compile frozen.pb:
  import tensorflow as tf
  from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
{}
  frozen = convert_variables_to_constants_v2(function).graph.as_graph_def()
  tf.io.write_graph(frozen, ".", "frozen.pb", as_text=False))",
                     loading);
}

constexpr std::string_view kFromSession = R"(in TensorFlow 1, restore the variables in a session, and:
  frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["OUTPUT"]))";

/// A MetaGraphDef's first field has a list of operators in its second, where a node has an operator's name.
bool is_meta_graph(Message message) {
  if (!message.next() || message.tag_and_type() != delimited(1)) return false;
  Message info = message.get_message();
  return info.next(2, pbf_wire_type::length_delimited) && text(info).starts_with('\n');
}

/// A SavedModel has a version and MetaGraphDefs. ONNX has a version too, and its producer's name.
bool is_saved_model(Message message) {
  if (!message.next() || message.tag_and_type() != varint(1) || message.get_int64() != 1) return false;
  return message.next() && message.tag_and_type() == delimited(2) && is_meta_graph(message.get_message());
}

/// A GraphDef is its nodes, which begin with their names, and perhaps its library and versions.
bool is_graph_def(Message message) {
  if (!message.next(1, pbf_wire_type::length_delimited)) return false;
  return text(message).starts_with('\n');
}

bool holds(bool (*test)(Message), const Bytes& model) {
  try {
    return test(message_in(model));
  } catch (const protozero::exception&) {
    return false;
  }
}

}  // namespace

Format format_of(const Bytes& model) {
  const std::string_view start = start_of(model);
  if (start.starts_with(R"({"sureshot.te")")) return Format::Expressions;
  const bool is_keras_zip =
      start.starts_with("PK\3\4") && start.find("keras_version") != std::string_view::npos;
  if (is_keras_zip || start.starts_with("\x89HDF"))
    refuse("this is a Keras file; {}", how_to_freeze(kFromKeras));
  refuse_lookalike(model);
  if (start.starts_with("\x89SSHOT"))
    refuse("this is compiled already; give it to `sureshot run`, or to sureshot.load");
  if (start.starts_with("node {"))
    refuse("this is a GraphDef as text; write it in binary, with tf.io.write_graph(..., as_text=False)");
  if (start.size() > 8 && start.substr(4, 4) == "TFL3")
    refuse("this is a TensorFlow Lite file; freeze the model that it was made from");
  if (holds(is_saved_model, model))
    refuse("this is part of a SavedModel; {}", how_to_freeze(kFromSavedModel));
  if (holds(is_meta_graph, model))
    refuse("this is a checkpoint's MetaGraph, and is not frozen; {}", kFromSession);
  return !start.starts_with('\x08') && holds(is_graph_def, model) ? Format::GraphDef : Format::Onnx;
}

Bytes map_model(const std::filesystem::path& path) {
  if (std::error_code ignored; std::filesystem::exists(path / "saved_model.pb", ignored))
    refuse("{}: this is a SavedModel; {}", path.string(), how_to_freeze(kFromSavedModel));
  return map_file(path);
}

void refuse_variable(std::string_view name) {
  refuse("the graph has the variable \"{}\", whose value is not in the file; {}\nor, {}", name,
         how_to_freeze(kFromFunction), kFromSession);
}

}  // namespace sureshot::frontend
