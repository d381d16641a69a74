# Parses the headers that nearly all of the compiler's sources include once, which saves a third of a build from
# nothing. A checkout's build goes without, since ccache and clang-tidy cannot use the result.

set(headers algorithm array bit cmath deque dmlc/logging.h filesystem fmt/format.h fmt/ranges.h functional map memory
            mutex numeric optional ranges set span string unordered_map variant vector)
list(TRANSFORM headers REPLACE ".+" "<\\0>")

file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
add_library(sureshot_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(sureshot_precompiled PRIVATE fmt::fmt)
target_precompile_headers(sureshot_precompiled PRIVATE ${headers})

get_directory_property(layers BUILDSYSTEM_TARGETS)
list(FILTER layers INCLUDE REGEX "^sureshot_(te|graph|ops|frontend.*|passes|loop|schedule.*|pack|pipeline|driver)$")
foreach(layer IN LISTS layers)
  target_precompile_headers(${layer} REUSE_FROM sureshot_precompiled)
endforeach()
