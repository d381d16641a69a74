# How llama-cpp-python is built: at its fastest on this CPU, and with only the library that runs a model.
# These are plain variables, because the package forces some of the cached ones.
set(GGML_NATIVE ON)
set(GGML_CPU_REPACK ON)
set(GGML_LLAMAFILE ON)
set(GGML_OPENMP ON)

set(LLAMA_BUILD_COMMON OFF)
set(LLAMA_OPENSSL OFF)
set(LLAVA_BUILD OFF)
