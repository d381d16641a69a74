#include <fmt/format.h>
#include <sysexits.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <memory>
#include <span>

#include "cli/commands.h"
#include "cli/flags.h"
#include "support/error.h"
#include "support/failure.h"
#include "support/text.h"
#include "target/target.h"

namespace sureshot::cli {
namespace {

constexpr int kRefused = 1;
constexpr int kWrongUsage = 2;
constexpr int kBug = EX_SOFTWARE;

CLI::App& add_command(CLI::App& app, const char* name, const char* purpose, const char* example) {
  return *app.add_subcommand(name, purpose)->footer(fmt::format("Example:\n  sureshot {} {}", name, example));
}

void add_artifact(CLI::App& command, std::string& path) {
  command.add_option("FILE", path, "A compiled model (.sshot)")->required()->type_name("");
}

void add_threads(CLI::App& command, int32_t& threads) {
  command
      .add_option("--threads", threads,
                  "Threads to run on (default, and most: the CPUs that this process may use)")
      ->check(CLI::Range(1, 1024).description(""))
      ->type_name("N");
}

/// An option that takes one value each time, and may repeat.
void add_repeated(CLI::App& command, const char* flag, const char* form, const char* purpose,
                  const std::function<void(const std::string&)>& add) {
  const auto add_all = [add](const CLI::results_t& values) {
    for (const std::string& value : values) add(value);
    return true;
  };
  command.add_option(flag, add_all, purpose)->take_all()->type_name(form);
}

/// An option that takes one of a few words.
void add_choice(CLI::App& command, const char* flag, std::span<const std::string_view> choices,
                const char* purpose, const std::function<void(const std::string&)>& set) {
  command.add_option_function(flag, set, purpose)
      ->check(CLI::IsMember(std::vector<std::string>(choices.begin(), choices.end())).description(""))
      ->type_name(fmt::format("{}", fmt::join(choices, "|")));
}

struct Request {
  std::string model;
  CompileOptions options;
};

void add_cores(CLI::App& command, int64_t& cores) {
  command.add_option("--cores", cores, "How many cores will share a run (default: suits 1 to 16)")
      ->type_name("N")
      ->check(CLI::Range(int64_t{1}, kMostCores).description(""));
}

/// The flags of every command that compiles.
void add_request(CLI::App& command, Request& request) {
  CompileOptions& options = request.options;
  command.add_option("MODEL", request.model, "An ONNX model or a frozen TensorFlow graph")
      ->required()
      ->type_name("");
  command
      .add_option(
          "--target", options.target,
          "host (default), x86-64-v2, x86-64-v3, x86-64-v3-vnni, x86-64-v4, x86-64-v4-vnni, x86-64-v4-bf16, "
          "aarch64, aarch64-dot, aarch64-i8mm, aarch64-bf16, cuda (this machine's GPU), cuda:sm_75 "
          "(or 80, 86, 87, 89, 90, 100, 110, 120), or a file from `sureshot target`; several CPUs, or GPUs, "
          "with commas")
      ->type_name("TARGET");
  add_repeated(command, "--shape", "NAME=1x3x224x224",
               "An input's shape; a size may be a range, as in 1..8x3; may repeat",
               [&](const std::string& value) { add_shape(options, value); });
  add_repeated(command, "--dim", "NAME=128",
               "A named dimension's size, or a range such as 1..512 (default: any size); may repeat",
               [&](const std::string& value) { add_dim(options, value); });
  add_repeated(command, "--value", "NAME=16000",
               "Builds an input's value in; a tensor's numbers have commas between them; may repeat",
               [&](const std::string& value) { add_value(options, value); });
  add_repeated(command, "--output", "TENSOR", "Returns this tensor in place of the model's own; may repeat",
               [&](const std::string& value) { options.outputs.push_back(value); });
  add_repeated(command, "--state", "OUTPUT=INPUT",
               "Keeps an output as the next run's input; a * is the same text on both sides; may repeat",
               [&](const std::string& value) { add_state(options, value); });
  command.add_option("--last-row", options.last_row, "Computes and gives only this output's last position")
      ->type_name("OUTPUT");
  add_choice(command, "--optimize", kGoals, "What to favour (default: speed)",
             [&](const std::string& value) { options.optimize = goal_named(value); });
  add_choice(command, "--precision", kPrecisions, "The least precision allowed (default: fp32)",
             [&](const std::string& value) { options.precision = value; });
  add_cores(command, options.cores);
  command.add_flag("--untimed", options.untimed, "On a GPU, allows code that no GPU has timed yet");
  command.add_option("--predictor", options.predictor, "Picks schedules in place of the shipped one")
      ->type_name("FILE");
}

/// A command that writes an artifact. Returns the options that its flags fill in.
CompileOptions& add_compiling(CLI::App& command) {
  const auto request = std::make_shared<Request>();
  const auto output = std::make_shared<std::string>();
  command.add_option("-o", *output, "Where to write (default: the model's name with .sshot)")
      ->type_name("OUT.sshot");
  add_request(command, *request);
  command.callback([=] { compile(request->model, request->options, *output); });
  return request->options;
}

void add_compile(CLI::App& app) {
  CLI::App& command = add_command(app, "compile", "Compile a model into one file of code and weights",
                                  "bert.onnx -o bert.sshot --dim batch=1");
  command.add_option("--dump", add_compiling(command).dump, "Writes every stage of the compiler here")
      ->type_name("DIR");
}

void add_tune(CLI::App& app) {
  CLI::App& command = add_command(app, "tune", "Compile, and time each kernel's best picks on this machine",
                                  "resnet.onnx --trials 16");
  CompileOptions& options = add_compiling(command);
  command.add_option("--trials", options.trials, "Picks to time for each kernel; 0 times none")
      ->required()
      ->check(CLI::Range(0, 10000).description(""))
      ->type_name("N");
  command
      .add_option("--optimizer", options.optimizer,
                  "Searches by annealing or a genetic algorithm, not by climbing")
      ->check(CLI::IsMember({"sa", "ga"}).description(""))
      ->type_name("sa|ga");
}

void add_calibrate(CLI::App& app) {
  CLI::App& command = add_command(app, "calibrate", "Adapt the predictor to this machine",
                                  "-o my.predictor && sureshot compile resnet.onnx --predictor my.predictor");
  const auto options = std::make_shared<CalibrateOptions>();
  const auto output = std::make_shared<std::string>();
  command.add_option("-o", *output, "Where to write")->required()->type_name("FILE");
  command.add_option("--minutes", options->minutes, "How long to time kernels (default: 5)")
      ->check(CLI::Range(0.0, 1440.0).description(""))
      ->type_name("M");
  command.add_option("--target", options->target, "host (default), or cuda for its GPU")->type_name("TARGET");
  command.callback([=] { calibrate(*options, *output); });
}

void add_export(CLI::App& app) {
  CLI::App& command = add_command(app, "export", "Write a model as a standalone project in C or CUDA",
                                  "resnet.onnx -o resnet && cd resnet && cmake . && make");
  const auto request = std::make_shared<Request>();
  const auto options = std::make_shared<project::Options>();
  command
      .add_option_function<std::string>(
          "-o", [=](const std::string& folder) { options->folder = folder; }, "Where to write")
      ->required()
      ->type_name("DIR");
  command.add_option("--name", options->name, "Goes before the names of the C functions")
      ->type_name("PREFIX");
  add_request(command, *request);
  command.callback([=] { export_project(request->model, request->options, *options); });
}

void add_run(CLI::App& app) {
  CLI::App& command = add_command(app, "run", "Run a compiled model on arrays from a file",
                                  "resnet.sshot --inputs image.npz -o scores.npz");
  const auto options = std::make_shared<RunOptions>();
  add_artifact(command, options->artifact);
  command.add_option("--inputs", options->inputs, "One array for each input, under its name")
      ->required()
      ->type_name("IN.npz");
  command.add_option("-o", options->output, "Where to write the results")->type_name("OUT.npz");
  command
      .add_option(
          "--expect", options->expect,
          "Fails if the relative L2 error against these exceeds the artifact's tolerance (1e-4 in fp32)")
      ->type_name("OUT.npz");
  add_threads(command, options->threads);
  command.add_flag("--emulate", options->emulate, "Runs CUDA code without a GPU");
  command.callback([=] { run(*options); });
}

void add_bench(CLI::App& app) {
  CLI::App& command =
      add_command(app, "bench", "Time a compiled model", "resnet.sshot --threads 1 --profile");
  const auto options = std::make_shared<BenchOptions>();
  add_artifact(command, options->artifact);
  CLI::Option* inputs =
      command.add_option("--inputs", options->inputs, "Arrays to run on (default: seeded floats, and zeros)")
          ->type_name("IN.npz");
  const auto add_sizes = [=](const std::vector<std::string>& arguments) {
    for (const std::string& argument : arguments) add_size(options->dims, argument);
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--dim", add_sizes,
          "The size of an open dimension, or of one with a range (default: its largest); a state is first "
          "filled to the length that this gives it; may repeat")
      ->type_name("NAME=128")
      ->allow_extra_args(false)
      ->excludes(inputs);
  add_threads(command, options->threads);
  command.add_flag("--profile", options->profile,
                   "Also shows each kernel's time, predicted time and GFLOP/s");
  command.add_flag("--json", options->as_json, "Prints each run's milliseconds, and any profile, as JSON");
  command.add_flag("--emulate", options->emulate, "Runs CUDA code without a GPU");
  command.callback([=] { bench(*options); });
}

void add_inspect(CLI::App& app) {
  CLI::App& command =
      add_command(app, "inspect", "Show what a compiled model holds", "resnet.sshot --html resnet.html");
  const auto options = std::make_shared<InspectOptions>();
  add_artifact(command, options->artifact);
  CLI::Option* as_json = command.add_flag("--json", options->as_json, "Prints the whole manifest, as JSON");
  command
      .add_option("--html", options->page, "Writes a page with a map of the arena, and the kernels by time")
      ->type_name("FILE")
      ->excludes(as_json);
  command.callback([=] { inspect(*options); });
}

void add_verify(CLI::App& app, const std::string& own_path) {
  CLI::App& command = add_command(app, "verify", "Compare a model's results with ONNX Runtime's",
                                  "bert.onnx --dim batch=1 --dim seq=128");
  const auto request = std::make_shared<Request>();
  const auto options = std::make_shared<VerifyOptions>();
  command.add_option("--artifact", options->artifact, "Checks this file, and not a new compile")
      ->type_name("FILE.sshot");
  command.add_option("--inputs", options->inputs, "Arrays to run on (default: seeded ones)")
      ->type_name("IN.npz");
  command.add_flag("--emulate", options->emulate, "Runs CUDA code without a GPU");
  add_request(command, *request);
  command.callback([=] { verify(own_path, request->model, request->options, *options); });
}

void add_target(CLI::App& app) {
  CLI::App& command =
      add_command(app, "target", "Describe this machine, to compile for it elsewhere", "-o server.json");
  const auto output = std::make_shared<std::string>();
  command.add_option("-o", *output, "Where to write (default: standard output)")->type_name("FILE.json");
  const auto name = std::make_shared<std::string>("host");
  command.add_option("TARGET", *name, "host (default), cuda for its GPU, or any other target")->type_name("");
  const auto cores = std::make_shared<int64_t>();
  add_cores(command, *cores);
  command.callback([=] { describe_target(*name, *cores, *output); });
}

void add_plan(CLI::App& app) {
  CLI::App& command = add_command(app, "plan", "Give buffers of known lifetimes their offsets in one arena",
                                  "buffers.csv -o offsets.csv --capacity 1048576");
  const auto options = std::make_shared<PlanOptions>();
  command.add_option("BUFFERS", options->buffers, "A CSV file of id,lower,upper,size; upper is excluded")
      ->required()
      ->type_name("");
  command.add_option("-o", options->output, "Where to write the table with an offset column")
      ->required()
      ->type_name("OUT.csv");
  command
      .add_option_function<std::string>(
          "--capacity", [=](const std::string& bytes) { options->capacity = bytes; },
          "Takes any plan within this, and fails without one (default: the smallest that it finds)")
      ->type_name("BYTES");
  command.callback([=] { plan(*options); });
}

int report(int status, const std::string& message) {
  std::fflush(stdout);
  std::fprintf(stderr, "error: %s\n", message.c_str());
  return status;
}

int report_usage(const CLI::App& app, const std::string& problem) {
  const auto chosen = app.get_subcommands();
  const std::string command = chosen.empty() ? "sureshot" : "sureshot " + chosen.front()->get_name();
  return report(kWrongUsage, fmt::format("{}\nSee `{} --help`.", printable_lines(problem), command));
}

int dispatch(int argc, char** argv) {
  CLI::App app("Compiles a trained network into one file of native code and packed weights.", "sureshot");
  app.footer("Example:\n  sureshot compile resnet.onnx && sureshot bench resnet.sshot");
  app.set_version_flag("--version", "sureshot " SURESHOT_VERSION);
  app.require_subcommand(0, 1);  // with a minimum of 1, a misspelt command would be reported as a missing one
  add_compile(app);
  add_run(app);
  add_bench(app);
  add_inspect(app);
  add_verify(app, argc > 0 ? argv[0] : "");
  add_export(app);
  add_tune(app);
  add_calibrate(app);
  add_target(app);
  add_plan(app);
  // These are hidden, and no stable interface.
  app.add_subcommand("worker")->group("")->callback(serve_scripts);
  app.add_subcommand("assist")->group("")->callback(assist_python);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return report_usage(app, error.what());
  } catch (const UsageError& error) {
    return report_usage(app, error.what());
  }
  if (app.get_subcommands().empty()) return report_usage(app, "a command is required");
  if (std::fflush(stdout) != 0) refuse("cannot write to standard output");
  return 0;
}

}  // namespace
}  // namespace sureshot::cli

int main(int argc, char** argv) {
  using namespace sureshot;
  try {
    return cli::dispatch(argc, argv);
  } catch (...) {
    const Failure failure = current_failure();
    return cli::report(failure.kind() == Failure::Kind::Bug ? cli::kBug : cli::kRefused, failure.what());
  }
}
