#include "codegen/cuda/vectors.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "te/linear.h"
#include "te/visit.h"

namespace sureshot::codegen::cuda {
namespace {

using te::Expr;
using te::Op;

constexpr int64_t kWidestAccess = 16;

class VectorWriter {
 public:
  VectorWriter(const loop::Vector& vector, const loop::Function& function, ExpressionWriter& expressions,
               Text& text)
      : vector_(vector), function_(function), expressions_(expressions), text_(text) {}

  void write(const loop::Store& store) {
    std::vector<std::pair<Expr, std::string>> loads;
    for (const Expr& load : te::find_all(store.value, Op::Load)) {
      const std::optional<Expr> first = first_index(load.id(), load.arg(0));
      const std::optional<Expr> condition = first ? condition_of(store.value, load) : std::nullopt;
      if (!condition) continue;
      // What is not loaded is zero already.
      const bool is_whole = store.value == guard(*condition, load, te::constant(load.type(), 0));
      loads.emplace_back(is_whole ? store.value : load, write_load(load.id(), *first, *condition));
    }
    const std::optional<Expr> first = first_index(store.buffer, store.index);
    const std::string result = first ? text_.fresh("result") : "";
    if (first) text_.line(fmt::format("{} {};", type_of(store.buffer), result));

    std::string declaration;
    const std::string body = text_.nested([&] {
      declaration = expressions_.declare(vector_.variable);
      const std::string& lane = expressions_.name_of(vector_.variable);
      for (const auto& [load, name] : loads)
        expressions_.loaded[load] = {fmt::format("{}.lane[{}]", name, lane)};
      first ? text_.line(fmt::format("{}.lane[{}] = {};", result, lane, expressions_.write(store.value).text))
            : write_store(store, expressions_, text_);
      expressions_.loaded.clear();
    });
    text_.loop(declaration, expressions_.name_of(vector_.variable), "0", std::to_string(vector_.lanes), body,
               /*unrolled=*/true);

    if (!first) return;
    text_.line(fmt::format("store({}, {}, {});", expressions_.buffer_name(store.buffer),
                           expressions_.write(*first).text, result));
  }

 private:
  std::string type_of(int buffer) const {
    return fmt::format("Vector<{}, {}>", type_name(function_.buffers[buffer].type), vector_.lanes);
  }

  std::string write_load(int buffer, const Expr& first, const Expr& condition) {
    const std::string type = type_of(buffer);
    const std::string& memory = expressions_.buffer_name(buffer);
    std::string name = text_.fresh(memory + "_run");
    const auto access = [&] {
      return fmt::format("load<{}>({}, {})", type, memory, expressions_.write(first).text);
    };
    if (condition == te::boolean(true)) {
      text_.line(fmt::format("const auto {} = {};", name, access()));
      return name;
    }
    text_.line(fmt::format("{} {} = {{}};", type, name));
    const std::string test = expressions_.write(condition).text;
    text_.block("if (" + test + ")",
                text_.nested([&] { text_.line(fmt::format("{} = {};", name, access())); }));
    return name;
  }

  /// The index of the first lane, if all lanes can move in one access.
  std::optional<Expr> first_index(int id, const Expr& index) const {
    const loop::Buffer& buffer = function_.buffers[id];
    const int64_t lanes = vector_.lanes;
    if (buffer.place > loop::Buffer::Place::Scratch || !buffer.aligned ||
        !std::has_single_bit(static_cast<uint64_t>(lanes)) || lanes * size_of(buffer.type) > kWidestAccess ||
        te::stride_along(index, vector_.variable) != 1)
      return std::nullopt;
    const te::Linear first = te::linearize(index - te::var(vector_.variable));
    const bool is_aligned =
        first.constant % lanes == 0 &&
        std::ranges::all_of(first.terms, [&](const auto& term) { return term.coefficient % lanes == 0; });
    return is_aligned ? std::optional(first.to_expr()) : std::nullopt;
  }

  /// When `root` makes a load: always, or under one guard at its top whose condition is the same in every
  /// lane. Nothing if it is any less plain.
  std::optional<Expr> condition_of(const Expr& root, const Expr& load) const {
    if (!te::is_guarded(root, load)) return te::boolean(true);
    if (root.op() == Op::Cast) return condition_of(root.arg(0), load);
    const bool is_plain = root.op() == Op::Guard && !te::depends_on(root.arg(0), vector_.variable) &&
                          !te::is_guarded(root.arg(1), load) && !contains(root.arg(0), load) &&
                          !contains(root.arg(2), load);
    return is_plain ? std::optional(root.arg(0)) : std::nullopt;
  }

  static bool contains(const Expr& root, const Expr& load) {
    return std::ranges::count(te::find_all(root, Op::Load), load) > 0;
  }

  const loop::Vector& vector_;
  const loop::Function& function_;
  ExpressionWriter& expressions_;
  Text& text_;
};

}  // namespace

void write_store(const loop::Store& store, ExpressionWriter& expressions, Text& text) {
  const std::string value = expressions.write(store.value).text;
  text.line(fmt::format("{}[{}] = {};", expressions.buffer_name(store.buffer),
                        expressions.write(store.index).text, value));
}

void write_vector(const loop::Vector& vector, const loop::Function& function, ExpressionWriter& expressions,
                  Text& text) {
  for (const loop::Statement& statement : vector.body)
    VectorWriter(vector, function, expressions, text).write(std::get<loop::Store>(statement));
}

}  // namespace sureshot::codegen::cuda
