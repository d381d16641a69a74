#pragma once

#include <gtest/gtest.h>

#include <ranges>

#include "graph/constant.h"
#include "pipeline/pipeline.h"
#include "support/runs.h"
#include "te/interpreter.h"
#include "te/symbols.h"

namespace sureshot::test {

/// Interprets each launch on the storages that it names, which grow as their formulas say. The launches of a
/// step run backwards, as threads may have it.
class PipelineInterpreter {
 public:
  PipelineInterpreter(const Graph& graph, const Pipeline& pipeline, std::vector<int64_t> symbols = {})
      : graph_(graph),
        pipeline_(pipeline),
        owners_(first_owners(pipeline)),
        memory_(pipeline.storages.size()),
        symbols_(std::move(symbols)) {
    symbols_.resize(graph.symbols.size());
  }

  std::vector<Bytes> run(const std::vector<Bytes>& inputs) && {
    for (size_t i = 0; i < memory_.size(); ++i) {
      const Storage& storage = pipeline_.storages[i];
      const Bytes given = storage.kind == Storage::Kind::Input      ? inputs[storage.index]
                          : storage.kind == Storage::Kind::Constant ? plain_bytes(graph_[storage.index])
                                                                    : Bytes();
      memory_[i].assign(given.span().begin(), given.span().end());
    }
    follow(pipeline_.script, symbols_, [&](int segment) {
      run_segment(segment);
      return true;
    });
    std::vector<Bytes> outputs;
    for (size_t i = 0; i < memory_.size(); ++i) {
      if (pipeline_.storages[i].kind != Storage::Kind::Output) continue;
      const Value& value = graph_[graph_.outputs[pipeline_.storages[i].index].value];
      memory_[i].resize(element_count(value.shape).evaluate(symbols_) * size_of(value.type), kUnwritten);
      outputs.emplace_back(memory_[i]);
    }
    return outputs;
  }

 private:
  static constexpr std::byte kUnwritten{0xff};

  void run_segment(int segment) {
    for (const auto step : runs_of(std::span(pipeline_.launches), &Launch::step)) {
      if (step.front().segment != segment) continue;
      const bool has_strips =
          std::ranges::any_of(step, [](const Launch& launch) { return launch.strip.has_value(); });
      for (size_t i = 0; i < step.size(); ++i) launch(step[has_strips ? i : step.size() - 1 - i]);
    }
    for (const Launch& launch : pipeline_.launches) {
      const Storage& result = pipeline_.storages[launch.output.storage];
      if (launch.segment == segment && result.kind == Storage::Kind::Symbol)
        symbols_[result.index] = te::Scalar::read(DType::I64, address(launch.output)).integer;
    }
  }

  std::byte* address(const Location& location) {
    return memory_[owners_[location.storage]].data() + location.offset;
  }

  void launch(const Launch& launch) {
    if (launch.when && !launch.when->holds(symbols_)) return;
    const te::Kernel kernel = te::fixed_at(launch.kernel, symbols_);
    if (element_count(kernel.output.shape) == 0) return;
    std::vector<std::byte>& result = memory_[owners_[launch.output.storage]];
    const int64_t room = pipeline_.storages[launch.output.storage].bytes.evaluate(symbols_);
    const int64_t shift = launch.shift.evaluate(symbols_);
    ASSERT_LE(launch.output.offset + shift + kernel.output.span() * size_of(kernel.output.type), room);
    result.resize(std::max(std::ssize(result), room), kUnwritten);
    std::vector<const std::byte*> operands;
    for (const Location& input : launch.inputs) operands.push_back(address(input));
    te::interpret(kernel, operands, address(launch.output) + shift);
  }

  const Graph& graph_;
  const Pipeline& pipeline_;
  std::vector<int> owners_;
  std::vector<std::vector<std::byte>> memory_;
  std::vector<int64_t> symbols_;
};

}  // namespace sureshot::test
