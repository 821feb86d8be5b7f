# rocdl_add_kernels(<name> PROJECT <file> [CHIPS <chip>...] [SET <option>=<value>...])
#
# Builds a rocdl-build project into ${CMAKE_CURRENT_BINARY_DIR}/<name>.kernels. Whatever links <name> can include
# "<kernel>/<module>.h". The target's property ROCDL_BUILD_DIRECTORY names the folder.

if(CMAKE_VERSION VERSION_LESS 3.21)
  set(RocdlBuild_FOUND FALSE)
  set(RocdlBuild_NOT_FOUND_MESSAGE "RocdlBuild needs CMake 3.21 or later")
  return()
endif()
cmake_policy(VERSION 3.21)

# The command that belongs to this file: in the environment that it is installed in, or in a clone's. Then PATH.
find_program(RocdlBuild_EXECUTABLE rocdl-build
  HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../../../bin" "${CMAKE_CURRENT_LIST_DIR}/../../.venv/bin"
  NO_CMAKE_FIND_ROOT_PATH DOC "The rocdl-build command")
if(NOT RocdlBuild_EXECUTABLE)
  set(RocdlBuild_FOUND FALSE)
  set(RocdlBuild_NOT_FOUND_MESSAGE "there is no rocdl-build on PATH; set RocdlBuild_EXECUTABLE")
  return()
endif()

function(rocdl_add_kernels name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PROJECT" "CHIPS;SET")
  if(NOT DEFINED arg_PROJECT OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: rocdl_add_kernels(<name> PROJECT <file> [CHIPS <chip>...] [SET <option>=<value>...])")
  endif()
  cmake_path(ABSOLUTE_PATH arg_PROJECT NORMALIZE OUTPUT_VARIABLE project)
  if(IS_DIRECTORY "${project}")
    cmake_path(APPEND project rocdl-build.toml)
  endif()
  if(NOT EXISTS "${project}")
    message(FATAL_ERROR "rocdl_add_kernels(${name}): there is no project file ${project}")
  endif()
  list(TRANSFORM arg_CHIPS PREPEND "--build-chips=")
  list(TRANSFORM arg_SET PREPEND "--set=")

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.kernels")
  set(depfile "${folder}/.rocdl-build/inputs.d")
  # The Makefile generators add each depfile to what they have, so a deleted source would be out of date for ever.
  set(old_inputs "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}_build.dir/compiler_depend.internal")
  add_custom_command(
    OUTPUT "${folder}/manifest.json"
    BYPRODUCTS "${folder}/.rocdl-build/headers.stamp"
    COMMAND "${CMAKE_COMMAND}" -E rm -f "${old_inputs}"
    COMMAND "${RocdlBuild_EXECUTABLE}" build -C "${project}" -o "${folder}" --depfile "${depfile}" --emit header
            ${arg_CHIPS} ${arg_SET}
    DEPENDS "${project}"
    DEPFILE "${depfile}"
    COMMENT "Building the kernels of ${name}"
    VERBATIM)
  add_custom_target(${name}_build ALL DEPENDS "${folder}/manifest.json")
  set_target_properties(${name}_build PROPERTIES ADDITIONAL_CLEAN_FILES "${folder}")

  add_library(${name} INTERFACE)
  add_dependencies(${name} ${name}_build)
  target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${folder}>")
  set_target_properties(${name} PROPERTIES ROCDL_BUILD_DIRECTORY "${folder}")
endfunction()
