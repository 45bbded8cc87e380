cmake_minimum_required(VERSION 3.26)
project(tentacl LANGUAGES CXX)

option(TENTACL_WERROR "Treat compiler warnings as errors" OFF)
set(TENTACL_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(Threads REQUIRED)

include_directories(csrc ${PROJECT_BINARY_DIR}/generated)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${TENTACL_WERROR}>:-Werror>)

if(TENTACL_SANITIZE)
  # Instrumented kernels take three times as long to compile at -O1.
  add_compile_options(-fsanitize=${TENTACL_SANITIZE} -fno-sanitize-recover=all -Og -g1
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TENTACL_SANITIZE})
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()
if(TENTACL_SANITIZE MATCHES undefined)
  add_compile_options(-fsanitize=float-cast-overflow)
endif()
if(TENTACL_SANITIZE MATCHES address)
  add_compile_definitions(TENTACL_ADDRESS_SANITIZER)
  # In unrolled code these would check each use of a register tile. A bad access is still caught.
  set(kernel_options -fno-sanitize-address-use-after-scope
                     -fno-sanitize=null,object-size,pointer-overflow,vptr)
endif()

# cl/*.cl become string constants.
file(GLOB cl_files CONFIGURE_DEPENDS cl/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${cl_files})
foreach(path IN LISTS cl_files)
  cmake_path(GET path STEM name)
  file(READ ${path} source)
  string(APPEND cl_constants "inline constexpr char ${name}[] = R\"cl(${source})cl\";\n")
endforeach()
file(CONFIGURE OUTPUT generated/cl_sources.h @ONLY
     CONTENT "#pragma once\nnamespace tentacl::cl_source {\n@cl_constants@}\n")

file(GLOB common_sources CONFIGURE_DEPENDS csrc/core/*.cpp csrc/ops/*.cpp csrc/cpu/*.cpp
     csrc/opencl/*.cpp csrc/opencl/kernels/*.cpp csrc/runtime/*.cpp)
add_library(common OBJECT ${common_sources})
set(standard_headers <algorithm> <array> <bit> <cmath> <functional> <map> <memory> <mutex> <optional>
                     <span> <sstream> <string> <unordered_map> <variant> <vector>)
target_precompile_headers(common PRIVATE ${standard_headers})
set(objects $<TARGET_OBJECTS:common>)

# The CPU kernels, once per instruction set. An inline function that several builds emit is taken from
# the first in link order, so they must be listed from the plainest up, and never link-time optimised.
file(GLOB kernel_sources CONFIGURE_DEPENDS csrc/cpu/kernels/*.cpp)
macro(add_instruction_set isa)
  add_library(${isa} OBJECT ${kernel_sources})
  target_compile_definitions(${isa} PRIVATE TENTACL_ISA=${isa})
  target_compile_options(${isa} PRIVATE ${ARGN} ${kernel_options} -fno-lto -fwrapv -fno-strict-aliasing
                         -fno-math-errno -fno-trapping-math -ffp-contract=fast -Wno-psabi)
  target_precompile_headers(${isa} PRIVATE ${standard_headers} csrc/cpu/simd.h)
  list(APPEND objects $<TARGET_OBJECTS:${isa}>)
endmacro()
# GCC would compile what is in a precompiled header with that header's options.
function(optimize_with option)
  list(TRANSFORM ARGN PREPEND csrc/cpu/kernels/)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS ${option} SKIP_PRECOMPILE_HEADERS ON)
endfunction()
# These leave some loops to the vectoriser.
if(NOT TENTACL_SANITIZE)
  optimize_with(-O3 casts.cpp lanewise.cpp reduce.cpp)
endif()

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TENTACL_X86)
if(TENTACL_X86 AND TENTACL_SANITIZE STREQUAL thread)
  # Every instruction set shares its work among threads in the same way.
  add_instruction_set(baseline)
  target_compile_definitions(common PRIVATE TENTACL_BASELINE_ONLY)
elseif(TENTACL_X86)
  set(avx2_flags -mavx2 -mfma -mf16c -mbmi2)
  add_instruction_set(baseline)
  add_instruction_set(avx2 ${avx2_flags})
  add_instruction_set(avx512 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
else()
  add_instruction_set(neon)
  add_instruction_set(dotprod -march=armv8.2-a+dotprod)
  # GCC's early scheduling starts all of a tile's loads at once, and then has to spill its sums.
  optimize_with($<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns> gemm_tile.cpp)
endif()

set(bindings ${PROJECT_SOURCE_DIR}/python/tentacl/_core)
file(GLOB binding_sources CONFIGURE_DEPENDS ${bindings}/*.pyx ${bindings}/*.pxd ${bindings}/*.pxi)
add_custom_command(
  OUTPUT native.cpp
  DEPENDS ${binding_sources}
  COMMAND Python::Interpreter -m cython --cplus -3 ${bindings}/native.pyx -o native.cpp
  VERBATIM)
add_library(bindings OBJECT native.cpp)
target_link_libraries(bindings PRIVATE Python::Module Python::NumPy)
target_compile_definitions(bindings PRIVATE NPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION
                           NPY_TARGET_VERSION=NPY_2_0_API_VERSION)

python_add_library(native MODULE WITH_SOABI $<TARGET_OBJECTS:bindings> ${objects})
target_link_libraries(native PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS native DESTINATION tentacl/_core)
