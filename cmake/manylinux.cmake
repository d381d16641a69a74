# The toolchain file of the wheels. SURESHOT_KIT names a folder that tools/wheels/kit.py has filled for one processor.

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES SURESHOT_KIT)
set(CMAKE_SYSTEM_NAME Linux)
cmake_path(GET SURESHOT_KIT FILENAME CMAKE_SYSTEM_PROCESSOR)
set(CMAKE_C_COMPILER ${SURESHOT_KIT}/compiler/bin/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${SURESHOT_KIT}/compiler/bin/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu-g++)

set(PYTHON_MODULE_EXTENSION $ENV{SETUPTOOLS_EXT_SUFFIX})  # pybind11 would ask this machine's Python

set(libraries ${SURESHOT_KIT}/libraries/usr)
list(PREPEND CMAKE_PREFIX_PATH ${libraries} ${libraries}/lib/llvm-19)
set(CMAKE_LIBRARY_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
set(CMAKE_CXX_FLAGS_INIT "-isystem \"${libraries}/include\"")

# Linux's numbers that are newer than these headers. An old kernel refuses such a hint, and sets no such bit.
string(APPEND CMAKE_CXX_FLAGS_INIT
       " -DMADV_POPULATE_READ=22 -DMADV_POPULATE_WRITE=23 -DHWCAP2_I8MM=0x2000 -DHWCAP2_BF16=0x4000")

# Old systems lack C++20's library, so each file gets its own copy of what it uses, and exports none of that.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
      "-static-libstdc++ -Wl,--exclude-libs,libstdc++.a,--gc-sections,--allow-shlib-undefined")
endforeach()

# Their libgcc_s lacks float16's conversions, so those come from the archive. The unwinder stays the system's.
set(CMAKE_CXX_STANDARD_LIBRARIES -lgcc)
