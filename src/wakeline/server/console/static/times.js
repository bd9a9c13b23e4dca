// Times arrive in UTC and are shown in the reader's zone, or in the one that they name.

const language = document.documentElement.lang;
const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const format = (options) => new Intl.DateTimeFormat(language, options);
const day = { month: "short", day: "numeric" };
const exact = { ...day, ...clock, second: "2-digit" };
const FORMATS = {
  hour: format(clock),
  precise: format({ ...clock, second: "2-digit", fractionalSecondDigits: 3 }),
  exact: format(exact),
};
const EXACT_WITH_YEAR = format({ ...exact, year: "numeric" });
const FULL = format({ dateStyle: "medium", timeStyle: "long" });
const RELATIVE = new Intl.RelativeTimeFormat(language, { numeric: "auto", style: "short" });
const UNITS = [["year", 31_536_000], ["month", 2_592_000], ["day", 86_400], ["hour", 3600], ["minute", 60]];

function relative(moment) {
  const seconds = (moment - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? ["second", Infinity];
  return RELATIVE.format(Math.trunc(seconds / size), unit);
}

function inZone(moment, timeZone) {
  const years = format({ year: "numeric", timeZone });
  const year = years.format(moment) === years.format(new Date()) ? undefined : "numeric";
  return format({ ...day, ...clock, year, timeZone, timeZoneName: "short" }).format(moment);
}

function inWords(moment, { format: name, zone }) {
  if (zone) return inZone(moment, zone);
  if (name === "exact" && moment.getFullYear() !== new Date().getFullYear()) return EXACT_WITH_YEAR.format(moment);
  return FORMATS[name]?.format(moment) ?? relative(moment);
}

export function showTimes(root) {
  for (const field of root.querySelectorAll("[data-own-zone]")) field.defaultValue = FULL.resolvedOptions().timeZone;
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    time.textContent = inWords(moment, time.dataset);
    time.title = FULL.format(moment);
  }
}
