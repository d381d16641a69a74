cmake_minimum_required(VERSION 3.16)
project(classify LANGUAGES C)

find_package(Sureshot REQUIRED)
add_executable(classify classify.c)
target_link_libraries(classify PRIVATE Sureshot::runtime)
