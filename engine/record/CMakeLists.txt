memwarden_part(record
  SOURCES downsampler.cpp reader.cpp recorder.cpp retention.cpp run.cpp run_loader.cpp sample_codec.cpp schema.cpp
          sqlite.cpp write_buffer.cpp writer.cpp
  USES memwarden_decide memwarden_policy PkgConfig::sqlite Threads::Threads)
