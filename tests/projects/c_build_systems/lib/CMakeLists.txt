add_library(checksum STATIC checksum.c)
target_include_directories(checksum PUBLIC ../include)
target_compile_definitions(checksum PUBLIC CHECKSUM_SEED=7)
