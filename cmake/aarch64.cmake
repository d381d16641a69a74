# A toolchain file for 64-bit Arm boards, with Debian's g++-aarch64-linux-gnu. It builds the runtime and the command.
# Arm's libcsv, libzip and libxxhash must be installed, or lie under CMAKE_PREFIX_PATH; `./dev board` sees to that.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,--allow-shlib-undefined)  # the board has what libzip needs
set(USE_LLVM OFF CACHE BOOL "")
set(USE_CUDA OFF CACHE BOOL "")
