add_library(record_testing STATIC support.cpp)
target_link_libraries(record_testing PUBLIC memwarden_record)

memwarden_tests(record
  SOURCES sample_codec_test.cpp error_handling_test.cpp recorder_test.cpp writer_test.cpp downsampler_test.cpp
  USES record_testing)
