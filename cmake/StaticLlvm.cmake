# Sets `llvm` to LLVM's archives. lld names every back end and Polly, for the link-time optimisation that it is
# never asked for here; those get empty stand-ins, so that only X86 and AArch64 are linked.

set(stand_ins "void _Z18getPollyPluginInfov(void) { __builtin_trap(); }\n")
foreach(target IN LISTS LLVM_TARGETS_TO_BUILD)
  if(NOT target MATCHES "^(X86|AArch64)$")
    foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
      string(APPEND stand_ins "void LLVMInitialize${target}${part}(void) {}\n")
    endforeach()
  endif()
endforeach()
file(CONFIGURE OUTPUT llvm_stand_ins.c CONTENT "${stand_ins}")
add_library(sureshot_llvm_stand_ins STATIC ${PROJECT_BINARY_DIR}/llvm_stand_ins.c)
if(SURESHOT_KIT)
  target_sources(sureshot_llvm_stand_ins PRIVATE ${CMAKE_CURRENT_LIST_DIR}/newer_glibc.c)
endif()

file(GLOB archives ${LLVM_LIBRARY_DIRS}/libLLVM*.a)
string(JOIN "," archives ${archives})
set(llvm $<LINK_GROUP:RESCAN,sureshot_llvm_stand_ins,${archives}>)
