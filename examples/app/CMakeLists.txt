# cmake -S . -B build -DRocdlBuild_DIR="$(rocdl-build cmake-dir)" && cmake --build build && build/app
cmake_minimum_required(VERSION 3.21)
project(app CXX)

find_package(RocdlBuild REQUIRED)
rocdl_add_kernels(kernels PROJECT rocdl-build.toml CHIPS ${APP_CHIPS})

# Any C++ compiler will do, since the device code is built already.
find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h PATHS /opt/rocm/include REQUIRED)
find_library(HIP_LIBRARY amdhip64 PATHS /opt/rocm/lib REQUIRED)

add_executable(app main.cpp)
target_compile_definitions(app PRIVATE __HIP_PLATFORM_AMD__)
target_include_directories(app SYSTEM PRIVATE "${HIP_INCLUDE_DIR}")
target_link_libraries(app PRIVATE kernels "${HIP_LIBRARY}")
