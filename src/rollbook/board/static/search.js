// What the search box of the table of runs means.

const CONDITION = /^([^=<>!]+)(=|!=|<=|>=|<|>)(.*)$/;
const ABSENT = ["(none)", "none", "null"];

const asNumber = (text) => (text === "" ? NaN : Number(text));
// Seeds can have more digits than a number holds.
const isLongInteger = (text) => /^\d{16,}$/.test(text);

/** As values, so that 1e-3 is 0.001. */
export function isEqual(own, wanted) {
  if (own === wanted || (ABSENT.includes(own) && ABSENT.includes(wanted))) return true;
  return !isLongInteger(wanted) && asNumber(own) === asNumber(wanted);
}

const ORDERS = { "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b };

/** @param {Run[]} rows */
function condition(rows, name, sign, wanted) {
  const known = [...(rows[0]?.values.keys() ?? [])];
  const exact = known.filter((key) => key.toLowerCase() === name);
  const keys = exact.length ? exact : known.filter((key) => key.toLowerCase().endsWith(`.${name}`));
  if (!keys.length) return null;
  const some = (row, test) => keys.some((key) => row.values.get(key).some((own) => test(own.toLowerCase())));
  if (sign in ORDERS) return (row) => some(row, (own) => ORDERS[sign](asNumber(own), asNumber(wanted)));
  const equal = (row) => some(row, (own) => isEqual(own, wanted));
  // A text that no run has in full is taken as a part, as it is while it is being typed.
  const isPart = Number.isNaN(asNumber(wanted)) && !rows.some(equal);
  return (row) => (isPart ? some(row, (own) => own.includes(wanted)) : equal(row)) === (sign === "=");
}

/** The rows that meet each condition, such as `lr=3e-4` or `seed<3`, and whose `textOf` holds each other word. */
export function searchRuns(rows, search, textOf) {
  const terms = search.toLowerCase().replace(/\s*([=<>]=?|!=)\s*/g, "$1");
  const tests = terms
    .split(/\s+/)
    .filter(Boolean)
    .map((term) => {
      const [, name, sign, wanted] = CONDITION.exec(term) ?? [];
      return (
        (name && condition(rows, name, sign, wanted)) || ((row) => textOf(row).toLowerCase().includes(term))
      );
    });
  return rows.filter((row) => tests.every((test) => test(row)));
}
