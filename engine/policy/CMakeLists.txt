memwarden_part(policy
  SOURCES check_command.cpp formatter.cpp loader.cpp match_parser.cpp match_schema.cpp parser.cpp rule_analysis.cpp
          rule_matching.cpp schema.cpp toml_guard.cpp toml_reader.cpp value_parsers.cpp
  USES memwarden_base)
