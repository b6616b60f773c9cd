add_executable(memwarden main.cpp node_commands.cpp pool_commands.cpp record_commands.cpp)
target_link_libraries(memwarden PRIVATE memwarden_service memwarden_pool memwarden_views CLI11::CLI11)
target_link_options(memwarden PRIVATE $<$<CONFIG:Release>:-s>)
