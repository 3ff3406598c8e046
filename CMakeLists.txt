cmake_minimum_required(VERSION 3.20)
project(order-dedup VERSION 1.0.0 LANGUAGES C
        DESCRIPTION "Emits each order of a Kafka topic exactly once")

set(ORDER_DEDUP_DEPS "${PROJECT_SOURCE_DIR}/.deps/native" CACHE STRING
    "Prefix with the pinned libraries of scripts/setup; empty or absent for the system's")
set(SANITIZE "" CACHE STRING "Value of -fsanitize, such as address,undefined or thread")
option(FUZZ "Build the libFuzzer targets (needs clang)" OFF)
option(BUILD_TESTING "Build the tests and their tools" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Werror -Wshadow -Wformat=2 -Wstrict-prototypes
                    -Wmissing-prototypes -Wvla)
include_directories("${PROJECT_SOURCE_DIR}")

if(ORDER_DEDUP_DEPS AND EXISTS "${ORDER_DEDUP_DEPS}")
  list(PREPEND CMAKE_PREFIX_PATH "${ORDER_DEDUP_DEPS}")
  # Without a run path, the system's older librdkafka and jansson would load silently.
  set(CMAKE_BUILD_RPATH "${ORDER_DEDUP_DEPS}/lib")
endif()
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka>=2.0.2)
pkg_check_modules(rocksdb REQUIRED IMPORTED_TARGET rocksdb>=7.8)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash>=0.8)
pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl>=7.85)
pkg_check_modules(inih REQUIRED IMPORTED_TARGET inih)
# RocksDB's pkg-config file carries C++ flags.
set_property(TARGET PkgConfig::rocksdb PROPERTY INTERFACE_COMPILE_OPTIONS "")

# Sanitizers bring their own allocator.
add_library(mimalloc_lib INTERFACE)
if(SANITIZE)
  add_compile_options(-fsanitize=${SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SANITIZE})
else()
  find_library(MIMALLOC mimalloc REQUIRED)
  target_sources(mimalloc_lib INTERFACE "${PROJECT_SOURCE_DIR}/state/base/allocator.c")
  target_link_libraries(mimalloc_lib INTERFACE ${MIMALLOC})
endif()
if(FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# One library a module, named after its folder. Each may use only those above it here.
function(add_module folder)
  get_filename_component(name "${folder}" NAME)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.c" "${folder}/*.h")
  list(FILTER sources EXCLUDE REGEX "/(main|allocator)\\.c$")
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

add_module(state/base Threads::Threads)
add_module(state/format base PkgConfig::xxhash)
add_module(consumer/order format)
add_module(state/store format PkgConfig::rocksdb)
add_module(consumer/decide order PkgConfig::jansson)
add_module(consumer/shard decide store)
add_module(consumer/audit shard)
add_module(consumer/kafka shard PkgConfig::rdkafka)
add_module(consumer/http kafka PkgConfig::microhttpd PkgConfig::curl)
add_module(consumer/cli http audit PkgConfig::inih)
target_compile_definitions(cli PUBLIC ORDER_DEDUP_VERSION="${PROJECT_VERSION}")

add_executable(order-dedup consumer/cli/main.c)
target_link_libraries(order-dedup PRIVATE mimalloc_lib cli)

include(scripts/packaging/packaging.cmake OPTIONAL)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
