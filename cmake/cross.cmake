# A toolchain file: clang and lld, the libraries that scripts/sysroots unpacks, and qemu to run tests.
# PROFKIT_PROCESSOR is aarch64 or s390x.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES PROFKIT_PROCESSOR)

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${PROFKIT_PROCESSOR})
get_filename_component(CMAKE_SYSROOT ../build/sysroots/${PROFKIT_PROCESSOR} ABSOLUTE
                       BASE_DIR ${CMAKE_CURRENT_LIST_DIR})
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${PROFKIT_PROCESSOR} -L ${CMAKE_SYSROOT})

set(CMAKE_C_COMPILER clang-22)
set(CMAKE_C_COMPILER_TARGET ${PROFKIT_PROCESSOR}-linux-gnu)
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT -fuse-ld=lld)
endforeach()

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()

# Emulated, their unit tests would otherwise take longer than the whole build.
file(GLOB kernel_sources ${CMAKE_CURRENT_LIST_DIR}/../src/base/kernels*.c)
set_source_files_properties(${kernel_sources} src/base/md5.c PROPERTIES COMPILE_OPTIONS -O2)
