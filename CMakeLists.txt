cmake_minimum_required(VERSION 3.25)
project(rdt-trace VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "L3 cache and memory bandwidth per command, process, cgroup and CPU")

option(BUILD_TESTING "Build the tests and the lab" ON)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Designated initializers leave members at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    add_compile_options(-Wno-restrict) # it misreads std::string's own code (GCC bug 105329)
endif()
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/scripts/cmake)
include(GNUInstallDirs)
include(Parts)
include(Bpf)

add_subdirectory(src)
include(Packaging OPTIONAL)
if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()
