cmake_minimum_required(VERSION 3.25)
project(Sureshot VERSION 0.1.0 LANGUAGES NONE)

# With both OFF, only the runtime is built, and the commands that need no more.
option(USE_LLVM "Compile for CPUs" ON)
option(USE_CUDA "Compile for GPUs and emulate them. Building this needs no CUDA toolkit." ON)
option(SURESHOT_STATIC_LLVM "Link LLVM into the compiler library, so that it runs where none is installed" OFF)
option(SURESHOT_PYTHON "Build the Python package's native module" OFF)
set(SURESHOT_SANITIZE "" CACHE STRING "What to give -fsanitize=; with fuzzer-no-link, the fuzzer is built too")
option(SURESHOT_TESTS "Build the C++ tests" OFF)

include(cmake/Packages.cmake)
enable_language(C CXX)
include(cmake/Settings.cmake)
include(cmake/Layer.cmake)

if(SURESHOT_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
endif()

include(cmake/Runtime.cmake)
if(USE_CUDA)
  include(cmake/Emulator.cmake)
endif()
if(USE_LLVM OR USE_CUDA)
  include(cmake/Compiler.cmake)
endif()
