#include "codegen/llvm/codegen.h"

#include <fmt/format.h>
#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>

#include <mutex>

#include "codegen/llvm/link.h"
#include "codegen/llvm/statements.h"
#include "loop/dots.h"
#include "loop/invariants.h"
#include "loop/uses.h"
#include "support/error.h"
#include "support/parallel.h"
#include "support/room.h"

namespace sureshot::codegen {
namespace {

void initialize_llvm() {
  // Or LLVM would abort. It is built without exceptions, so what it holds on the way out is lost.
  llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
}

std::unique_ptr<llvm::TargetMachine> machine_for(const Target& target) {
  require_room();
  static std::once_flag initialized;
  std::call_once(initialized, initialize_llvm);

  const bool is_x86 = target.architecture == Architecture::X86_64;
  const std::string triple = is_x86 ? "x86_64-unknown-linux-gnu" : "aarch64-unknown-linux-gnu";
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  CHECK(backend != nullptr) << error;

  llvm::TargetOptions options;
  options.LoopAlignment = 32;
  const std::string features =
      target.features.empty() ? "" : fmt::format("+{}", fmt::join(target.features, ",+"));
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, is_x86 ? "x86-64" : "generic", features, options, llvm::Reloc::PIC_, llvm::CodeModel::Small,
      llvm::CodeGenOptLevel::Default));
}

/// LLVM's usual back end, but on x86 the instructions keep the order that the sketch gave them. A tile may
/// need every register, and one load that is moved ahead then spills a total, which halves the speed. So
/// does a sum of integers whose terms are regrouped.
void add_backend_passes(llvm::LLVMTargetMachine& machine, llvm::legacy::PassManager& passes,
                        llvm::raw_pwrite_stream& stream, llvm::CodeGenFileType type, bool has_dots) {
  // The pass manager owns what it is given.
  llvm::TargetPassConfig* config = machine.createPassConfig(passes);
  auto* module_info = new llvm::MachineModuleInfoWrapperPass(&machine);
  passes.add(config);
  passes.add(module_info);
  config->setDisableVerify(true);
  if (machine.getTargetTriple().isX86()) config->disablePass(&llvm::MachineSchedulerID);
  if (has_dots) config->disablePass(&llvm::MachineCombinerID);
  CHECK(!config->addISelPasses());
  config->addMachinePasses();
  config->setInitialized();
  CHECK(!machine.addAsmPrinter(passes, stream, nullptr, type, module_info->getMMI().getContext()));
}

/// One function on its way through LLVM. The loops arrive tiled, unrolled and vectorised, so all that is left
/// to do before selecting instructions is to put the totals in registers and share common loads.
class Unit {
 public:
  Unit(const loop::Function& function, const std::string& name, const Target& target)
      : machine_(machine_for(target)), module_(name, context_), has_dots_(loop::has_dots(function)) {
    context_.setDiscardValueNames(true);
    module_.setTargetTriple(machine_->getTargetTriple().str());
    module_.setDataLayout(machine_->createDataLayout());
    if (loop::symbols_in(function).empty()) {
      emit_function(module_, function, name, target);
    } else {
      emit_function(module_, loop::hoist_invariants(function), name, target);
    }

    std::string complaint;
    llvm::raw_string_ostream stream(complaint);
    CHECK(!llvm::verifyModule(module_, &stream)) << complaint;

    llvm::legacy::PassManager passes;
    passes.add(llvm::createSROAPass());
    passes.add(llvm::createEarlyCSEPass());
    passes.run(module_);
  }

  std::string text() const {
    std::string text;
    llvm::raw_string_ostream(text) << module_;
    return text;
  }

  std::string generate(llvm::CodeGenFileType type) {
    llvm::SmallString<0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    llvm::legacy::PassManager passes;
    add_backend_passes(static_cast<llvm::LLVMTargetMachine&>(*machine_), passes, stream, type, has_dots_);
    passes.run(module_);
    return std::string(bytes);
  }

 private:
  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::LLVMContext context_;
  llvm::Module module_;
  bool has_dots_;
};

}  // namespace

Image compile(std::span<const loop::Function> functions, const Target& target) {
  std::vector<Object> objects(functions.size());
  parallel_for(functions.size(), [&](size_t i) {
    objects[i].symbol = symbol_of(i);
    objects[i].bytes =
        Unit(functions[i], objects[i].symbol, target).generate(llvm::CodeGenFileType::ObjectFile);
  });
  return link(objects);
}

std::string llvm_ir_of(const loop::Function& function, const Target& target) {
  return Unit(function, "kernel", target).text();
}

std::string assembly_of(const loop::Function& function, const Target& target) {
  return Unit(function, "kernel", target).generate(llvm::CodeGenFileType::AssemblyFile);
}

}  // namespace sureshot::codegen
