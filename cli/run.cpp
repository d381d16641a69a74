#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/npz.h"
#include "cli/spare.h"
#include "cli/table.h"
#include "runtime/client/outputs.h"
#include "runtime/client/state.h"
#include "support/error.h"
#include "support/json.h"
#include "support/text.h"

namespace sureshot::cli {
namespace {

double tolerance_of(const client::Model& model) {
  return nlohmann::json::parse(sureshot_info(model.get())).value("tolerance", artifact::kTolerance);
}

/// The file may leave outputs out, but each array in it must be one.
std::vector<Array> read_expected(const std::string& path, const std::vector<Array>& outputs) {
  std::vector<Array> expected = read_npz(path);
  if (expected.empty()) refuse("{}: the file holds no arrays to compare with", path);
  for (Array& array : expected) {
    auto output = std::ranges::find(outputs, array.name, &Array::name);
    if (output == outputs.end()) output = std::ranges::find(outputs, array.name + ":0", &Array::name);
    if (output == outputs.end()) {
      std::vector<std::string> names(outputs.size());
      std::ranges::transform(outputs, names.begin(), in_quotes, &Array::name);
      refuse("{}: there is no output {}; the model has {}", path, in_quotes(array.name),
             fmt::join(names, ", "));
    }
    if (array.shape != output->shape) {
      refuse("{}: the array {} is {}, and the model's output is {}", path, in_quotes(array.name),
             describe_type(array.dtype, array.shape), describe_type(output->dtype, output->shape));
    }
    array.name = output->name;
  }
  return expected;
}

std::string first_values(const Array& array) {
  constexpr size_t kShown = 4;
  const std::vector<double> values = values_of(array);
  const auto shown = std::span(values).first(std::min(kShown, values.size()));
  return fmt::format("{:.6g}{}", fmt::join(shown, " "), values.size() > kShown ? " ..." : "");
}

/// Prints a line for each output, and returns the largest error.
double report(const std::vector<Array>& outputs, const std::vector<Array>& expected) {
  double worst = 0;
  std::vector<Row> rows;
  for (const Array& output : outputs) {
    std::string remark = expected.empty() ? first_values(output) : "not compared";
    if (const auto match = std::ranges::find(expected, output.name, &Array::name); match != expected.end()) {
      const double error = relative_l2_error(values_of(output), values_of(*match));
      worst = std::max(worst, error);
      remark = fmt::format("relative L2 error {:.2e}", error);
    }
    rows.push_back({output.name, describe_type(output.dtype, output.shape), remark});
  }
  print_table("<<<", rows);
  return worst;
}

}  // namespace

void run(const RunOptions& options) {
  spare(options.artifact, "artifact", options.output);
  spare(options.inputs, "inputs", options.output);
  spare(options.expect, "expected results", options.output);
  const client::Model model =
      client::load(options.artifact, {.threads = options.threads, .emulate = options.emulate});
  const client::State state = client::state_for(model);
  std::vector<Array> inputs = read_npz(options.inputs);
  std::vector<Array> outputs;
  for (client::Output& output : client::run_allocating(model, as_tensors(inputs), state.get())) {
    outputs.push_back(copy_of(*output));
    output.reset();
  }

  std::vector<Array> expected;
  if (!options.expect.empty()) expected = read_expected(options.expect, outputs);
  const double error = report(outputs, expected);
  if (!options.output.empty()) write_npz(options.output, outputs);
  if (const double tolerance = tolerance_of(model); error > tolerance) {
    refuse("{}: the results differ: a relative L2 error of {:.2e} is above {:.0e}", options.expect, error,
           tolerance);
  }
}

}  // namespace sureshot::cli
