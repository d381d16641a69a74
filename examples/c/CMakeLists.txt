cmake_minimum_required(VERSION 3.16)
project(examples LANGUAGES C)

find_package(Sureshot REQUIRED)
foreach(example classify generate)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE Sureshot::runtime)
endforeach()
