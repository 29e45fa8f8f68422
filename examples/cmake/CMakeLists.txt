cmake_minimum_required(VERSION 3.16)
project(linked_host LANGUAGES CXX)

find_package(lazyhip 0.1 REQUIRED)

add_executable(linked_host linked_host.cpp)
target_compile_features(linked_host PRIVATE cxx_std_11)
target_link_libraries(linked_host PRIVATE lazyhip::lazyhip)
