# sureshot_layer(<folder> [USES <folder>...] [LINKS <library>...] [PRIVATE_LINKS <library>...])
#
# Makes the static library sureshot_<folder> from the sources directly in src/<folder> (or in <folder>, for
# those beside src). A layer's include path holds its own folder and those that it USES, and no other, so an
# include against the direction of use does not compile.
function(sureshot_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LINKS;PRIVATE_LINKS")
  sureshot_layer_name(name ${folder})
  set(path ${PROJECT_SOURCE_DIR}/src/${folder})
  if(NOT IS_DIRECTORY ${path})
    set(path ${PROJECT_SOURCE_DIR}/${folder})
  endif()

  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${view}/${parent})
  file(CREATE_LINK ${path} ${view}/${folder} SYMBOLIC)

  file(GLOB sources CONFIGURE_DEPENDS ${path}/*.cpp ${path}/*.c ${path}/*.h)
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(${name} PUBLIC ${view})
  target_link_libraries(${name} PUBLIC ${layer_LINKS} PRIVATE ${layer_PRIVATE_LINKS})
  foreach(used IN LISTS layer_USES)
    sureshot_layer_name(used ${used})
    target_link_libraries(${name} PUBLIC ${used})
  endforeach()
endfunction()

function(sureshot_layer_name result folder)
  string(REPLACE "/" "_" name sureshot_${folder})
  set(${result} ${name} PARENT_SCOPE)
endfunction()

# sureshot_embed(<target> [<name> <file>]...)
#
# Builds files into a target. `SURESHOT_EMBEDDED(<name>)`, from support/embedded.h, gives their bytes.
function(sureshot_embed target)
  set(script ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
  while(ARGN)
    list(POP_FRONT ARGN name file)
    set(source ${PROJECT_BINARY_DIR}/embedded/${name}.c)
    add_custom_command(OUTPUT ${source} DEPENDS ${PROJECT_SOURCE_DIR}/${file} ${script} COMMAND ${CMAKE_COMMAND}
      -DINPUT=${PROJECT_SOURCE_DIR}/${file} -DOUTPUT=${source} -DNAME=sureshot_${name} -P ${script})
    target_sources(${target} PRIVATE ${source})
  endwhile()
endfunction()

# sureshot_plugin(<name> <layer> <symbol> <version script>)
#
# Makes libsureshot_<name>.so, which is opened at run time and exports one symbol of the layer.
function(sureshot_plugin name layer symbol exports)
  set(target sureshot_${name}_library)
  add_library(${target} SHARED ${PROJECT_SOURCE_DIR}/${exports})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME sureshot_${name} LINKER_LANGUAGE CXX)
  target_link_libraries(${target} PRIVATE ${layer})
  target_link_options(${target} PRIVATE
    LINKER:--undefined=${symbol} LINKER:--version-script=${PROJECT_SOURCE_DIR}/${exports} LINKER:--gc-sections
    ${complete_libraries})
  install(TARGETS ${target})
endfunction()

# sureshot_test(<folder> <library>...)
#
# Makes the test program test_<folder> from the sources in tests/<folder>.
function(sureshot_test folder)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/*.cpp)
  if(NOT SURESHOT_TESTS OR NOT sources)
    return()
  endif()
  string(REPLACE "/" "_" name test_${folder})
  add_executable(${name} ${sources})
  target_compile_options(${name} PRIVATE -O0)  # tests spend their time in the layers
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  add_test(NAME ${folder} COMMAND ${name})
endfunction()
