# A project that uses an installed blaslt: cmake -S . -B build -DCMAKE_PREFIX_PATH=DIR
cmake_minimum_required(VERSION 3.13)
project(linear C)

find_package(blaslt REQUIRED)

add_executable(linear linear.c)
target_link_libraries(linear blaslt::cublasLt blaslt::cudart)
