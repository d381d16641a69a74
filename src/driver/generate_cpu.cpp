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

Code generate_for_cpu(const Pipeline& pipeline, const Selection& selection, const Target& target,
                      [[maybe_unused]] const Dump& dump) {
#ifdef SURESHOT_USE_LLVM
  const auto listing = [&](auto print) {
    return [&, print] {
      return list_functions(selection, [&](const loop::Function& each) { return print(each, target); });
    };
  };
  dump.write("23-llvm.ll", listing(codegen::llvm_ir_of));
  dump.write("24-assembly.s", listing(codegen::assembly_of));
#endif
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
      dispatches.push_back({fmt::format("chain_{}", known->second), known->second, chain.function.tasks,
                            launches, std::move(chain)});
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

  Code code = compile_for_cpu(functions, target);
  for (Dispatch& dispatch : dispatches) dispatch.entry = code.entries[dispatch.entry];
  code.dispatches = std::move(dispatches);
  return code;
}

}  // namespace sureshot
