# The compiler library, which the command and the Python package open on the first compile.

find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)
find_library(LLD_ELF_LIBRARY lldELF HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
find_library(LLD_COMMON_LIBRARY lldCommon HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_package(ZLIB REQUIRED)
find_library(XGBOOST_LIBRARY xgboost REQUIRED)  # its package configuration does not load

sureshot_layer(te USES support)
sureshot_layer(graph USES te)
sureshot_layer(ops USES graph)
sureshot_layer(frontend/onnx USES ops)
sureshot_layer(passes USES ops target)
sureshot_layer(loop USES te)
sureshot_layer(schedule USES loop target)
sureshot_layer(schedule/cpu USES schedule)
sureshot_layer(codegen/llvm USES loop target
  PRIVATE_LINKS ${LLD_ELF_LIBRARY} ${LLD_COMMON_LIBRARY} LLVM ZLIB::ZLIB ${ZSTD_LIBRARY})
sureshot_layer(memory USES support)
sureshot_layer(pack USES graph)
sureshot_layer(driver USES passes schedule/cpu codegen/llvm memory pack artifact)
sureshot_layer(tuner USES driver frontend/onnx runtime PRIVATE_LINKS ${XGBOOST_LIBRARY})

target_include_directories(sureshot_codegen_llvm SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})

# The shipped predictor is built in, as an array.
set(predictor ${PROJECT_SOURCE_DIR}/tuner/shipped/cpu.predictor)
set(embedded ${PROJECT_BINARY_DIR}/shipped_predictor.c)
add_custom_command(OUTPUT ${embedded} DEPENDS ${predictor} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  COMMAND ${CMAKE_COMMAND} -DINPUT=${predictor} -DOUTPUT=${embedded} -DNAME=sureshot_shipped_predictor
          -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
target_sources(sureshot_tuner PRIVATE ${embedded})

add_library(sureshot_compiler SHARED ${PROJECT_SOURCE_DIR}/tuner/api/toolchain.h)
set_target_properties(sureshot_compiler PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(sureshot_compiler PRIVATE sureshot_tuner)
target_link_options(sureshot_compiler PRIVATE LINKER:--undefined=sureshot_toolchain
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/tuner/exports.map LINKER:--no-undefined)
install(TARGETS sureshot_compiler)

sureshot_test(te sureshot_te)
sureshot_test(ops sureshot_ops)
sureshot_test(frontend sureshot_frontend_onnx)
sureshot_test(passes sureshot_driver)
sureshot_test(schedule sureshot_driver sureshot_runtime)
sureshot_test(codegen sureshot_driver sureshot_runtime)
sureshot_test(memory sureshot_memory)
sureshot_test(tuner sureshot_tuner)
