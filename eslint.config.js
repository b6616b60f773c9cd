import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    // The report concatenates these files into one script. tsc resolves names across them, and reports undefined ones.
    files: ["engine/views/page/*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off" },
  },
  { files: ["tests/report/*.js"], languageOptions: { globals: globals.node } },
];
