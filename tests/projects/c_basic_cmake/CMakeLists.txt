# The editor tests copy this file into the sample `tally`, and move its header to include/.
cmake_minimum_required(VERSION 3.20)
project(tally C)

add_executable(app src/main.c src/table.c)
target_include_directories(app PRIVATE include)
target_compile_options(app PRIVATE -O2)
