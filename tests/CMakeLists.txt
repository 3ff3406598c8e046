pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# tests/unit/<module>_<subject>_test.c, or <module>_test.c, is one program linked to that module.
# The other C files there are helpers that the programs of the module they are named after share.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
foreach(source IN LISTS unit_tests)
  get_filename_component(name "${source}" NAME_WE)
  string(REGEX MATCH "^[a-z]+" module "${name}")
  file(GLOB helpers CONFIGURE_DEPENDS unit/${module}_*.c)
  list(REMOVE_ITEM helpers ${unit_tests})
  add_executable(${name} "${source}" ${helpers})
  target_link_libraries(${name} PRIVATE ${module} PkgConfig::cmocka PkgConfig::jansson)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endforeach()

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part IN LISTS parts)
  get_filename_component(folder "${part}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()
