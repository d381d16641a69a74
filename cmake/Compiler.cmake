# The compiler library, which the command and the Python package open on the first compile.

find_library(XGBOOST_LIBRARY xgboost REQUIRED)  # its package configuration does not load

sureshot_layer(te USES support)
sureshot_layer(graph USES te)
sureshot_layer(ops USES graph)
sureshot_layer(frontend USES ops)
sureshot_layer(frontend/onnx USES frontend)
sureshot_layer(frontend/tensorflow USES frontend)
sureshot_layer(frontend/expressions USES frontend)
sureshot_layer(passes USES ops target)
sureshot_layer(loop USES te)
sureshot_layer(schedule USES loop target)
sureshot_layer(schedule/cpu USES schedule)
sureshot_layer(schedule/cuda USES schedule)
sureshot_layer(codegen/cuda USES loop PRIVATE_LINKS ${CMAKE_DL_LIBS})
sureshot_layer(pack USES graph)
sureshot_layer(driver USES passes schedule/cpu schedule/cuda codegen/cuda memory pack artifact)
sureshot_layer(tuner USES driver frontend/onnx frontend/tensorflow frontend/expressions runtime
  PRIVATE_LINKS ${XGBOOST_LIBRARY})

sureshot_embed(sureshot_codegen_cuda cuda_prelude src/codegen/cuda/prelude.cuh)
sureshot_embed(sureshot_tuner cpu_predictor tuner/shipped/cpu.predictor cuda_predictor tuner/shipped/cuda.predictor
  calibration_kernels tuner/shipped/calibration.json)
sureshot_plugin(compiler sureshot_tuner sureshot_toolchain tuner/exports.map)

if(USE_LLVM)
  find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)
  find_library(LLD_ELF_LIBRARY lldELF HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
  find_library(LLD_COMMON_LIBRARY lldCommon HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
  find_library(ZSTD_LIBRARY zstd REQUIRED)
  find_package(ZLIB REQUIRED)
  sureshot_layer(codegen/llvm USES loop target
    PRIVATE_LINKS ${LLD_ELF_LIBRARY} ${LLD_COMMON_LIBRARY} LLVM ZLIB::ZLIB ${ZSTD_LIBRARY})
  target_include_directories(sureshot_codegen_llvm SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
  target_link_libraries(sureshot_driver PUBLIC sureshot_codegen_llvm)
  target_compile_definitions(sureshot_driver PRIVATE SURESHOT_USE_LLVM)
endif()

sureshot_test(te sureshot_te)
sureshot_test(ops sureshot_ops)
sureshot_test(frontend sureshot_frontend_onnx)
sureshot_test(passes sureshot_driver)
sureshot_test(tuner sureshot_tuner)
if(USE_LLVM AND USE_CUDA)
  sureshot_test(schedule sureshot_driver sureshot_runtime sureshot_emulator)
  sureshot_test(codegen sureshot_driver sureshot_runtime sureshot_emulator)
  sureshot_test(emulator sureshot_codegen_cuda sureshot_runtime sureshot_emulator)
  sureshot_test(driver sureshot_tuner sureshot_emulator)
endif()
