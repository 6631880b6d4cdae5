# The target "packages": a .deb and a tarball of all that is installed, in build/release/packages.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

# The command's own objects, linked again with glibc inside. The linker's list of what it read says
# whose licences the packages must carry.
set(linked_files ${PROJECT_BINARY_DIR}/profkit-static.d)
add_executable(profkit-static EXCLUDE_FROM_ALL packaging/bundle_loader.c $<TARGET_OBJECTS:profkit>)
add_dependencies(profkit-static profkit)
target_link_libraries(profkit-static PRIVATE profkit_library)
target_link_options(profkit-static PRIVATE -static-pie LINKER:--dependency-file=${linked_files})

find_file(ZYCORE_HEADER Zycore/Types.h) # Zydis is built on its headers
add_custom_target(
  packages
  COMMAND ${PROJECT_SOURCE_DIR}/packaging/make-packages --build=${PROJECT_BINARY_DIR}
          --version=${PROJECT_VERSION} --cmake=${CMAKE_COMMAND} --compiler=${CMAKE_C_COMPILER}
          --static-program=$<TARGET_FILE:profkit-static> --linked-files=${linked_files}
          --loaded=${ZYDIS_LIBRARY} --embedded ${XXHASH_INCLUDE_DIR}/xxhash.h
          ${ZYCORE_HEADER}
  DEPENDS profkit-static manual
  VERBATIM)
