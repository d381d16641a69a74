#include "codegen/cuda/source.h"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/cuda/calls.h"
#include "codegen/cuda/vectors.h"
#include "loop/overlap.h"
#include "loop/uses.h"
#include "support/embedded.h"

SURESHOT_EMBEDDED(cuda_prelude)
SURESHOT_EMBEDDED(cuda_instructions)

namespace sureshot::codegen::cuda {
namespace {

using loop::Buffer;
using Place = Buffer::Place;

bool is_fragment(const Buffer& buffer) { return buffer.place >= Place::LeftFragments; }

std::string fragment_type(const Buffer& buffer) {
  const char* shape = is_half(buffer.type) ? "16, 16, 16" : "16, 16, 8";
  if (buffer.place == Place::TotalFragments)
    return fmt::format("wmma::fragment<wmma::accumulator, {}, float>", shape);
  const bool is_left = buffer.place == Place::LeftFragments;
  return fmt::format("wmma::fragment<wmma::matrix_{}, {}, {}, wmma::{}_major>", is_left ? 'a' : 'b', shape,
                     is_half(buffer.type) ? "half" : "wmma::precision::tf32",
                     is_left == buffer.depth_outer ? "col" : "row");
}

std::string name_of_buffer(const loop::Function& function, int i) {
  const std::string& wish = function.buffers[i].name;
  return !wish.empty() ? wish : i == function.output ? "y" : fmt::format("x{}", i);
}

/// One of the prelude's.
const char* pointer_kind(const loop::Function& function, int i) {
  const Buffer& buffer = function.buffers[i];
  if (buffer.place != Place::Argument) return "Global";
  if (i == function.output) return "Output";
  return !buffer.constant && loop::overlaps(function) ? "Awaited" : "Input";
}

std::string declarations_of(const std::vector<Parameter>& parameters) {
  std::vector<std::string> declarations;
  for (const auto& [type, name] : parameters) declarations.push_back(type + " " + name);
  return fmt::format("{}", fmt::join(declarations, ",\n    "));
}

class KernelWriter {
 public:
  explicit KernelWriter(const loop::Function& function)
      : function_(function), expressions_(function, name_buffers(), text_) {}

  /// The device function `<name>_block`.
  std::string run(const std::string& name) && {
    write_headers();
    const std::string block = expressions_.declare(loop::Function::kTask);
    const std::string thread = expressions_.declare(loop::Function::kThread);
    text_.block(fmt::format("static SURESHOT_DEVICE void {}_block(\n    {}, {},\n    {})", name, block,
                            thread, declarations_of(parameters_of(function_))),
                text_.nested([&] {
                  expressions_.declare_symbols();
                  declare_local_buffers();
                  write(function_.body);
                }));
    text_.line("");
    return text_.lines();
  }

  void operator()(const loop::For& loop) {
    const std::string begin = expressions_.write(loop.begin).text;
    const std::string end = expressions_.write(loop.end).within(Code::kSum);
    std::string declaration;
    const std::string body = text_.nested([&] {
      declaration = expressions_.declare(loop.variable);
      if (loop.condition) text_.line("if (" + expressions_.write(!*loop.condition).text + ") break;");
      write(loop.body);
    });
    text_.loop(declaration, expressions_.name_of(loop.variable), begin, end, body, loop.unrolled);
  }

  void operator()(const loop::If& branch) {
    const std::string condition = expressions_.write(branch.condition).text;
    const std::string then = text_.nested([&] { write(branch.then); });
    text_.block("if (" + condition + ")", then, text_.nested([&] { write(branch.otherwise); }));
  }

  void operator()(const loop::Let& let) {
    const std::string value = expressions_.write(let.value).text;
    text_.line(fmt::format("const {} = {};", expressions_.declare(let.variable), value));
  }

  void operator()(const loop::Vector& vector) { write_vector(vector, function_, expressions_, text_); }
  void operator()(const loop::Store& store) { write_store(store, expressions_, text_); }
  void operator()(const loop::Prefetch& prefetch) {
    text_.line(fmt::format("prefetch({}, {});", expressions_.buffer_name(prefetch.buffer),
                           expressions_.write(prefetch.index).text));
  }
  void operator()(const loop::Fence&) {}

  void operator()(const loop::Call& call) { write_call(call, expressions_, text_); }

 private:
  std::vector<std::string> name_buffers() {
    std::vector<std::string> names;
    for (int i = 0; i < function_.buffers.size(); ++i)
      names.push_back(text_.fresh(name_of_buffer(function_, i)));
    return names;
  }

  void write_headers() {
    if (!needs_headers(function_)) return;
    const bool has_fragments = std::ranges::any_of(function_.buffers, is_fragment);
    text_.line("#ifndef SURESHOT_EMULATED");
    text_.line(has_fragments ? "#include <mma.h>" : "#include <cuda_fp16.h>");
    text_.line("#endif");
    if (has_fragments) text_.line("namespace wmma = nvcuda::wmma;");
  }

  void declare_local_buffers() {
    const std::set<int> used = loop::buffers_in(function_);
    for (const int i : used) {
      const Buffer& buffer = function_.buffers[i];
      const std::string& name = expressions_.buffer_name(i);
      const std::string type = is_fragment(buffer) ? fragment_type(buffer) : type_name(buffer.type);
      if (buffer.place == Place::Scratch) {
        text_.line(fmt::format("const auto {} = shared_at<{}, {}>({});", name, type, buffer.elements,
                               buffer.offset));
      } else if (buffer.place == Place::Local) {  // a plain array would be moved to registers
        text_.line(fmt::format("volatile {} {}[{}];", type, name, buffer.elements));
      } else if (!loop::is_parameter(buffer)) {
        text_.line(fmt::format("{} {}[{}];", type, name, buffer.elements));
      }
    }
  }

  void write(const loop::Block& block) {
    for (const loop::Statement& statement : block) std::visit(*this, statement);
  }

  const loop::Function& function_;
  Text text_;
  ExpressionWriter expressions_;
};

}  // namespace

std::string_view prelude() {
  static const std::string text =
      fmt::format("{}\n{}", embedded_cuda_prelude(), embedded_cuda_instructions());
  return text;
}

std::vector<Parameter> parameters_of(const loop::Function& function) {
  std::vector<Parameter> parameters;
  for (int i = 0; i < function.buffers.size(); ++i) {
    const Buffer& buffer = function.buffers[i];
    if (!loop::is_parameter(buffer)) continue;
    parameters.push_back(
        {fmt::format("{}<{}, {}>", pointer_kind(function, i), type_name(buffer.type), buffer.elements),
         name_of_buffer(function, i)});
  }
  int symbols = 0;
  for (const te::Expr& symbol : loop::symbols_in(function))
    symbols = std::max(symbols, *symbols_in(Dim(symbol.atom())).rbegin() + 1);
  if (symbols > 0) parameters.push_back({fmt::format("Input<long long, {}>", symbols), "symbols"});
  if (loop::checks_indices(function)) parameters.push_back({"Global<unsigned, 1>", "status"});
  return parameters;
}

std::string block_source_of(const loop::Function& function, const std::string& name) {
  return KernelWriter(function).run(name);
}

std::string kernel_source_of(const std::string& name, int64_t threads,
                             const std::vector<Parameter>& parameters, const std::string& body) {
  return fmt::format("SURESHOT_KERNEL void __launch_bounds__({}) {}(\n    {}) {{\n{}}}\n", threads, name,
                     declarations_of(parameters), body);
}

std::string source_of(const loop::Function& function, const std::string& name) {
  const std::vector<Parameter> parameters = parameters_of(function);
  std::string call = fmt::format("  {}_block(blockIdx.x, threadIdx.x", name);
  for (const Parameter& parameter : parameters) call += ", " + parameter.name;
  return block_source_of(function, name) +
         kernel_source_of(name, function.threads, parameters, call + ");\n");
}

bool needs_headers(const loop::Function& function) {
  return std::ranges::any_of(function.buffers, [](const Buffer& buffer) {
    return buffer.type == DType::F16 || is_fragment(buffer);
  });
}

}  // namespace sureshot::codegen::cuda
