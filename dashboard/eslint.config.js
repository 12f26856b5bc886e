import js from "@eslint/js";

export default [
  js.configs.recommended,
  // The type checker knows the browser's globals, and reports undefined names.
  { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } },
];
