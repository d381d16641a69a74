cmake_minimum_required(VERSION 3.25)
project(Sureshot VERSION 0.1.0 LANGUAGES C CXX)

option(USE_LLVM "Build the compiler. OFF leaves the runtime and the commands that need only it." ON)
option(SURESHOT_PYTHON "Build the Python package's native module" OFF)
option(SURESHOT_TESTS "Build the C++ tests" OFF)

include(cmake/Settings.cmake)
include(cmake/Layer.cmake)

if(SURESHOT_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
endif()

include(cmake/Runtime.cmake)
if(USE_LLVM)
  include(cmake/Compiler.cmake)
endif()
