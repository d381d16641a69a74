#include "driver/generate.h"
#include "support/error.h"

#ifdef SURESHOT_USE_LLVM
#include "codegen/llvm/codegen.h"
#endif

namespace sureshot {

Code compile_for_cpu([[maybe_unused]] std::span<const loop::Function> functions, const Target& target) {
#ifdef SURESHOT_USE_LLVM
  codegen::Image image = codegen::compile(functions, target);
  return {std::move(image.code), std::move(image.entries)};
#else
  refuse("this build of Sureshot cannot compile for {}, or any other CPU; build with -DUSE_LLVM=ON",
         target.name);
#endif
}

Code generate_for_cpu(const Selection& selection, const Target& target, [[maybe_unused]] const Dump& dump) {
#ifdef SURESHOT_USE_LLVM
  const auto listing = [&](auto print) {
    return [&, print] {
      return list_functions(selection, [&](const loop::Function& each) { return print(each, target); });
    };
  };
  dump.write("14-llvm.ll", listing(codegen::llvm_ir_of));
  dump.write("15-assembly.s", listing(codegen::assembly_of));
#endif
  std::vector<loop::Function> functions;
  for (const Choice& choice : selection.choices) functions.push_back(choice.lowered.function);
  Code code = compile_for_cpu(functions, target);
  for (size_t launch = 0; launch < selection.choice_of_launch.size(); ++launch) {
    const Choice& choice = selection.choice_of(launch);
    code.dispatches.push_back({choice.name,
                               code.entries[selection.choice_of_launch[launch]],
                               choice.lowered.function.tasks,
                               {launch}});
  }
  return code;
}

}  // namespace sureshot
