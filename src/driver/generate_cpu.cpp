#include <numeric>

#include "driver/generate.h"
#include "support/error.h"
#include "support/runs.h"

#ifdef SURESHOT_USE_LLVM
#include "codegen/llvm/codegen.h"
#endif

namespace sureshot {

#ifdef SURESHOT_USE_LLVM

Code compile_for_cpu(std::span<const loop::Function> functions, const Target& target) {
  codegen::Image image = codegen::compile(functions, target);
  return {std::move(image.code), std::move(image.entries)};
}

std::string assembly_of(const loop::Function& function, const Target& target) {
  return codegen::assembly_of(function, target);
}

#else

[[noreturn]] static void refuse_cpu(const Target& target) {
  refuse("this build of Sureshot cannot compile for {}, or any other CPU; build with -DUSE_LLVM=ON",
         target.name);
}

Code compile_for_cpu(std::span<const loop::Function>, const Target& target) { refuse_cpu(target); }
std::string assembly_of(const loop::Function&, const Target& target) { refuse_cpu(target); }

#endif

namespace {

std::string chain_name(int64_t function) { return fmt::format("chain_{}", function); }

/// The functions are those of the selection's choices, and then those of the chains.
void dump_functions(const Dump& dump, std::span<const loop::Function> functions, const Selection& selection,
                    [[maybe_unused]] const Target& target) {
  const auto write = [&](const std::string& file, const auto& print) {
    dump.write(file, [&] {
      std::string text;
      for (int64_t i = 0; i < functions.size(); ++i) {
        text += i < selection.choices.size()
                    ? listing(selection.choices[i].name, to_string(selection.choices[i].schedule()),
                              print(functions[i]))
                    : listing(chain_name(i), "{}", print(functions[i]));
      }
      return text;
    });
  };
  write("loops.txt", [](const loop::Function& function) { return to_string(function); });
#ifdef SURESHOT_USE_LLVM
  write("llvm.ll", [&](const loop::Function& function) { return codegen::llvm_ir_of(function, target); });
  write("assembly.s", [&](const loop::Function& function) { return assembly_of(function, target); });
#endif
}

}  // namespace

Code generate_for_cpu(const Pipeline& pipeline, const Selection& selection, const Target& target,
                      const Dump& dump) {
  std::vector<loop::Function> functions;
  for (const Choice& choice : selection.choices) functions.push_back(choice.lowered.function);
  std::vector<Dispatch> dispatches;  // whose entries number the functions, until those are compiled
  std::map<std::string, int64_t> chains;
  const auto chain_of = [](const Launch& launch) { return launch.strip ? launch.strip->chain : -1; };
  for (const std::span<const Launch> run : runs_of(std::span(pipeline.launches), chain_of)) {
    std::vector<size_t> launches(run.size());
    std::iota(launches.begin(), launches.end(), run.data() - pipeline.launches.data());
    if (run.front().strip) {
      LinkedChain chain = link_chain(pipeline, selection, run);
      const auto [known, is_new] = chains.emplace(to_string(chain.function), std::ssize(functions));
      if (is_new) functions.push_back(chain.function);
      dispatches.push_back(
          {chain_name(known->second), known->second, chain.function.tasks, launches, std::move(chain)});
      continue;
    }
    for (const size_t launch : launches) {
      const Choice& choice = selection.choice_of(launch);
      dispatches.push_back({choice.name,
                            static_cast<int64_t>(selection.choice_of_launch[launch]),
                            choice.lowered.function.tasks,
                            {launch}});
    }
  }

  dump_functions(dump, functions, selection, target);
  Code code = compile_for_cpu(functions, target);
  for (Dispatch& dispatch : dispatches) dispatch.entry = code.entries[dispatch.entry];
  code.dispatches = std::move(dispatches);
  return code;
}

}  // namespace sureshot
