# Leaves an importable package in <build>/python/sureshot: the native module, and links to the sources.

execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
                OUTPUT_VARIABLE pybind11_hint OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(pybind11 CONFIG REQUIRED HINTS ${pybind11_hint})

set(package ${PROJECT_BINARY_DIR}/python/sureshot)

file(GLOB bindings CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
pybind11_add_module(sureshot_python NO_EXTRAS ${bindings})
target_link_libraries(sureshot_python PRIVATE sureshot_runtime_client sureshot_runtime_cuda sureshot_toolchain_api
                      ${XXHASH_LIBRARY})
target_compile_definitions(sureshot_python PRIVATE SURESHOT_VERSION="${PROJECT_VERSION}")
set_target_properties(sureshot_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})

file(MAKE_DIRECTORY ${package})
file(GLOB old_links ${package}/*)
foreach(link IN LISTS old_links)
  if(IS_SYMLINK ${link} AND NOT EXISTS ${link})
    file(REMOVE ${link})
  endif()
endforeach()
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_LIST_DIR}/sureshot ${CMAKE_CURRENT_LIST_DIR}/sureshot/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_LIST_DIR}/sureshot/${entry} ${package}/${entry} SYMBOLIC)
endforeach()

# What an installation would register, so that torch.compile finds the back end in a build too.
set(metadata ${PROJECT_BINARY_DIR}/python/sureshot-${PROJECT_VERSION}.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: sureshot\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[torch_dynamo_backends]\nsureshot = sureshot._torch.backend:backend\n")

install(TARGETS sureshot_python LIBRARY DESTINATION sureshot)
install(DIRECTORY ${CMAKE_CURRENT_LIST_DIR}/sureshot DESTINATION . PATTERN __pycache__ EXCLUDE)
if(SKBUILD)
  install(PROGRAMS ${CMAKE_CURRENT_LIST_DIR}/launcher.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME sureshot)
endif()

# What `python -m sureshot.tuner` starts, and all that those scripts import, laid out as in the checkout.
set(scripts sureshot/_scripts)
install(FILES get_result.py main.sh DESTINATION ${scripts})
install(DIRECTORY dataset_generate scripting train_model DESTINATION ${scripts}
        PATTERN __pycache__ EXCLUDE PATTERN calibration.py EXCLUDE)
install(FILES eval_tuner/__init__.py eval_tuner/score.py eval_tuner/search.py eval_tuner/tune.py
        DESTINATION ${scripts}/eval_tuner)
foreach(folder checking networks picks reference_timings reports timing)
  install(DIRECTORY eval_tuner/${folder} DESTINATION ${scripts}/eval_tuner
          PATTERN __pycache__ EXCLUDE PATTERN operators.py EXCLUDE PATTERN profile.py EXCLUDE
          PATTERN speed_chart.py EXCLUDE)
endforeach()
install(FILES tools/enter_venv.py DESTINATION ${scripts}/tools)
foreach(extra hub plots quantizers ray torch)
  install(FILES tools/requirements/${extra}.txt DESTINATION ${scripts}/tools/requirements)
endforeach()
install(DIRECTORY tuner/shipped DESTINATION ${scripts}/tuner FILES_MATCHING PATTERN *.xz)
