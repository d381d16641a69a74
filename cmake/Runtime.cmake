# What works without the compiler: the runtime library, the command and the Python module.

include(CheckLibraryExists)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

find_library(ZIP_LIBRARY zip REQUIRED)  # Debian's libzip-config.cmake asks for programs of other packages
find_library(CSV_LIBRARY csv REQUIRED)
find_path(CLI11_INCLUDE_DIR CLI/CLI.hpp REQUIRED)

add_library(sureshot_public_headers INTERFACE)
target_include_directories(sureshot_public_headers INTERFACE ${PROJECT_SOURCE_DIR}/include)

sureshot_layer(support LINKS fmt::fmt nlohmann_json::nlohmann_json ${XXHASH_LIBRARY})
sureshot_layer(options USES support)
sureshot_layer(target USES support PRIVATE_LINKS ${CMAKE_DL_LIBS})
sureshot_layer(artifact USES target)
sureshot_layer(memory USES support)
sureshot_layer(runtime/core LINKS Threads::Threads)
sureshot_layer(runtime/cuda USES target)
sureshot_layer(runtime USES artifact memory runtime/core runtime/cuda LINKS sureshot_public_headers)

check_library_exists(${XXHASH_LIBRARY} XXH3_64bits_dispatch "" SURESHOT_XXHASH_DISPATCH)
if(SURESHOT_XXHASH_DISPATCH)
  target_compile_definitions(sureshot_artifact PRIVATE SURESHOT_XXHASH_DISPATCH)
endif()

# These run once for a model, and are much of the library's size: mostly JSON, and tables that it never reads.
foreach(cold sureshot_artifact sureshot_target)
  target_compile_options(${cold} PRIVATE $<$<CONFIG:Release>:-Os> -ffunction-sections -fdata-sections)
endforeach()

# libsureshot_runtime.so, which exports the C API and nothing else.
set(exports ${PROJECT_SOURCE_DIR}/src/runtime/exports.map)
add_library(sureshot_runtime_library SHARED ${PROJECT_SOURCE_DIR}/include/sureshot/runtime.h)
set_target_properties(sureshot_runtime_library PROPERTIES
  OUTPUT_NAME sureshot_runtime EXPORT_NAME runtime SOVERSION ${PROJECT_VERSION_MAJOR} LINKER_LANGUAGE CXX
  LINK_DEPENDS ${exports})
target_include_directories(sureshot_runtime_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(sureshot_runtime_library PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,sureshot_runtime>)
target_link_options(sureshot_runtime_library PRIVATE
  LINKER:--version-script=${exports} LINKER:--gc-sections ${complete_libraries})

# The command and the Python module reach the runtime through that library, and the compiler through dlopen.
sureshot_layer(runtime/client USES support LINKS sureshot_runtime_library)
sureshot_layer(toolchain/api USES options PRIVATE_LINKS sureshot_runtime_library ${CMAKE_DL_LIBS})
sureshot_layer(export USES artifact)
sureshot_embed(sureshot_export
  cpu_cmake src/export/cpu/CMakeLists.txt.in
  cpu_model_h src/export/cpu/model.h.in
  cpu_model_c src/export/cpu/model.c.in
  cpu_extensions_h src/export/cpu/extensions.h.in
  cpu_main_test src/export/cpu/main_test.c.in
  core_cpu_count_c src/runtime/core/cpu_count.c
  core_cpu_count_h src/runtime/core/cpu_count.h
  core_linkage_h src/runtime/core/linkage.h
  core_machine_h src/runtime/core/machine.h
  core_pool_c src/runtime/core/pool.c
  core_pool_h src/runtime/core/pool.h
  core_steps_c src/runtime/core/steps.c
  core_steps_h src/runtime/core/steps.h
  project_cmake src/export/cuda/CMakeLists.txt.in
  project_model_h src/export/cuda/model.h.in
  project_model_cu src/export/cuda/model.cu.in
  project_resident_weights src/export/cuda/resident_weights.cu.in
  project_uploaded_weights src/export/cuda/uploaded_weights.cu.in
  project_main_test src/export/cuda/main_test.cpp.in
  project_runtime_h src/export/cuda/cuda_runtime_api.h.in
  project_banks_h src/emulator/banks.h
  project_block_h src/emulator/block.h
  project_device_cuh src/emulator/device.cuh
  project_grid_h src/emulator/grid.h
  project_grid_cpp src/emulator/grid.cpp
  project_instructions_cuh src/emulator/instructions.cuh
  project_memory_h src/emulator/memory.h
  project_memory_cpp src/emulator/memory.cpp
  project_races_h src/emulator/races.h
  project_timeline_h src/emulator/timeline.h
  project_timeline_cpp src/emulator/timeline.cpp)
sureshot_layer(cli USES export memory runtime/client toolchain/api PRIVATE_LINKS ${CSV_LIBRARY} ${ZIP_LIBRARY})
sureshot_embed(sureshot_cli page_style cli/page.css)

add_executable(sureshot ${PROJECT_SOURCE_DIR}/cli/main/main.cpp)
target_compile_definitions(sureshot PRIVATE SURESHOT_VERSION="${PROJECT_VERSION}")
target_compile_options(sureshot PRIVATE -O0)  # CLI11 takes long to optimise, and runs once
target_include_directories(sureshot SYSTEM PRIVATE ${CLI11_INCLUDE_DIR})
target_link_libraries(sureshot PRIVATE sureshot_cli)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(sureshot PROPERTIES INSTALL_RPATH $ORIGIN/${to_libraries})

# find_package(Sureshot) gives Sureshot::runtime.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Sureshot)
install(TARGETS sureshot)
install(TARGETS sureshot_runtime_library EXPORT SureshotConfig INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
# The names of its inner functions are a quarter of the file. The build keeps them, for profilers.
install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${CMAKE_STRIP}\"
  \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_LIBDIR}/$<TARGET_FILE_NAME:sureshot_runtime_library>\")")
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/sureshot TYPE INCLUDE)
install(EXPORT SureshotConfig NAMESPACE Sureshot:: DESTINATION ${package_folder})
write_basic_package_version_file(SureshotConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/SureshotConfigVersion.cmake DESTINATION ${package_folder})

if(SURESHOT_PYTHON)
  include(${PROJECT_SOURCE_DIR}/python/Package.cmake)
endif()

sureshot_test(support sureshot_support)
sureshot_test(options sureshot_options)
sureshot_test(toolchain sureshot_toolchain_api)
sureshot_test(target sureshot_target)
sureshot_test(artifact sureshot_artifact)
sureshot_test(export sureshot_export)
sureshot_test(memory sureshot_memory)
sureshot_test(runtime sureshot_runtime)
