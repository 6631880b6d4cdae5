# cmake -S examples/library -B DIRECTORY -DCMAKE_PREFIX_PATH=PREFIX && cmake --build DIRECTORY
cmake_minimum_required(VERSION 3.20)
project(profkit_examples LANGUAGES C CXX)

find_package(profkit 0.1 REQUIRED)

add_executable(never_ran never_ran.c)
target_link_libraries(never_ran PRIVATE profkit::profkit)

add_executable(decay decay.c)
target_link_libraries(decay PRIVATE profkit::static)

add_executable(drift drift.cpp)
target_link_libraries(drift PRIVATE profkit::profkit)
