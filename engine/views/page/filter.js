// The query language of the job list's filter.
/* exported filterViolations, formatFilterTerm */

/** @type {Record<string, string>} */
const causeLabels = {
  grace: "Grace expired",
  "hard-limit": "Hard limit",
  "node-short": "Node short",
  thrashing: "Thrashing",
  evicted: "Evicted",
};

/** @type {Map<string, (violation: Violation) => string[]>} */
const filterFields = new Map([
  ["id", ({ id }) => [id]],
  ["cluster", ({ cluster }) => [cluster]],
  ["owner", ({ owner }) => [owner]],
  ["node", ({ node }) => [node]],
  ["cause", ({ cause }) => [cause, causeLabels[cause]]],
  ["outcome", ({ outcome }) => [outcome.startsWith("dry_run") ? "dry-run" : outcome]],
]);

const filterTermPattern = new RegExp(
  String.raw`(?:(?<field>${[...filterFields.keys()].join("|")}):)?(?:"(?<quoted>(?:[^"\\]|\\.)*)"|(?<word>\S+))`,
  "gi",
);

/**
 * @param {string} field
 * @param {string} value
 */
const formatFilterTerm = (field, value) =>
  `${field}:${/^[^\s"]+$/.test(value) ? value : `"${value.replace(/["\\]/g, "\\$&")}"`}`;

/**
 * Returns the violations that match every term of `query`, ignoring case. `field:value` matches that field exactly.
 * A bare term matches any field: exactly if some violation has that value, and otherwise as a substring.
 * @param {Violation[]} violations
 * @param {string} query
 */
function filterViolations(violations, query) {
  let matches = violations;
  for (const { groups: { field, quoted, word } = {} } of query.toLowerCase().matchAll(filterTermPattern)) {
    const term = word ?? quoted.replace(/\\(.)/g, "$1");
    const getters = [...filterFields].filter(([name]) => !field || name === field).map(([, getValues]) => getValues);
    /** @type {(test: (value: string) => boolean) => (violation: Violation) => boolean} */
    const createPredicate = (test) => (violation) =>
      getters.some((getValues) => getValues(violation).some((value) => test(value.toLowerCase())));
    const isExactMatch = createPredicate((value) => value === term);
    const isSubstringMatch = createPredicate((value) => value.includes(term));
    matches = matches.filter(field || violations.some(isExactMatch) ? isExactMatch : isSubstringMatch);
  }
  return matches;
}
