# The public library: libprofkit.so and libprofkit.a, with their header and descriptions.
#
# No source is compiled twice. src/api/ and what it needs of the program's own objects are linked
# into one object of machine code, in which only the public names stay global. Both libraries are
# made of that object, so any compiler can link them, and no inner name can clash with a user's.
option(PROFKIT_LIBRARY "Build and install the C library" ON)
if(NOT PROFKIT_LIBRARY)
  return()
endif()
include(CMakePackageConfigHelpers)

set(position_independent -fPIC -fvisibility=hidden)
target_compile_options(profkit_library PRIVATE ${position_independent})

add_executable(profkit_whole ${api_sources})
target_include_directories(profkit_whole PRIVATE src include)
target_compile_definitions(profkit_whole PRIVATE PK_VERSION="${PROJECT_VERSION}")
target_compile_options(profkit_whole PRIVATE ${position_independent})
target_link_libraries(profkit_whole PRIVATE $<TARGET_FILE:profkit_library>)
add_dependencies(profkit_whole profkit_library)
# These replace the directory's link options, which would add a sanitizer's runtime.
set(partial_link -r -nostdlib -fPIC $<$<C_COMPILER_ID:GNU>:-flinker-output=nolto-rel>)
set_target_properties(profkit_whole PROPERTIES SUFFIX .o LINK_OPTIONS "${partial_link}")

set(object ${PROJECT_BINARY_DIR}/profkit_public.o)
add_custom_command(
  OUTPUT ${object}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden $<TARGET_FILE:profkit_whole> ${object}
  DEPENDS profkit_whole)
add_custom_target(profkit_public DEPENDS ${object})

# A distribution's static archives need not be position-independent, so the shared ones come first.
foreach(path ${DEFLATE_LIBRARY} ${MD_LIBRARY} ${ZLIB_LIBRARY} ${ZSTD_LIBRARY} ${YAML_LIBRARY}
             ${UTF8PROC_LIBRARY})
  string(REGEX REPLACE "\\.a$" .so shared ${path})
  if(EXISTS ${shared})
    set(path ${shared})
  endif()
  list(APPEND dependency_paths ${path})
  string(REGEX REPLACE "^.*/lib([^./]+)[^/]*$" "\\1" name ${path})
  list(APPEND dependency_names ${name})
endforeach()
list(APPEND dependency_names pthread ${CMAKE_DL_LIBS})

foreach(kind SHARED STATIC)
  string(TOLOWER ${kind} name)
  add_library(profkit_${name} ${kind} ${object})
  add_dependencies(profkit_${name} profkit_public)
  set_target_properties(profkit_${name} PROPERTIES OUTPUT_NAME profkit LINKER_LANGUAGE C)
  target_include_directories(profkit_${name} INTERFACE $<INSTALL_INTERFACE:include>)
endforeach()

set(version_script ${PROJECT_SOURCE_DIR}/src/api/profkit.map)
set(abi_version 1) # it changes only if a program that was built against an older one would break
set_target_properties(profkit_shared PROPERTIES EXPORT_NAME profkit SOVERSION ${abi_version}
                      VERSION ${abi_version}.${PROJECT_VERSION} LINK_DEPENDS ${version_script})
target_link_libraries(profkit_shared PRIVATE ${dependency_paths} ${CMAKE_DL_LIBS} Threads::Threads)
target_link_options(profkit_shared PRIVATE LINKER:--version-script=${version_script})
if(NOT PROFKIT_SANITIZE) # clang leaves a sanitizer's runtime to the program
  target_link_options(profkit_shared PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(profkit_static PROPERTIES EXPORT_NAME static)
target_link_libraries(profkit_static INTERFACE ${dependency_names})

list(JOIN dependency_names " -l" dependency_flags)
configure_file(cmake/profkit.pc.in profkit.pc @ONLY)
write_basic_package_version_file(profkit-config-version.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS profkit_shared profkit_static EXPORT profkit DESTINATION lib COMPONENT library)
install(EXPORT profkit NAMESPACE profkit:: FILE profkit-config.cmake DESTINATION lib/cmake/profkit
        COMPONENT library)
install(FILES ${PROJECT_BINARY_DIR}/profkit-config-version.cmake DESTINATION lib/cmake/profkit
        COMPONENT library)
install(FILES ${PROJECT_BINARY_DIR}/profkit.pc DESTINATION lib/pkgconfig COMPONENT library)
install(FILES include/profkit.h DESTINATION include COMPONENT library)

if(PROFKIT_UNIT_TESTS)
  enable_testing()
  find_library(CMOCKA_LIBRARY cmocka REQUIRED)
  add_executable(test_contract tests/library/test_contract.c)
  target_include_directories(test_contract PRIVATE include tests)
  target_link_libraries(test_contract PRIVATE profkit_shared ${CMOCKA_LIBRARY} Threads::Threads)
  add_test(NAME test_contract COMMAND test_contract)
endif()
