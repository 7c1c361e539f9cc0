import { el } from "../dom.js";

/** The smallest of 2, 4, 10, 20, 40... that is not below `value`, so that its half is whole too. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [2, 4, 10].map((factor) => factor * power).find((top) => top >= value);
}

/** Stacked bars. A series is `[title, colour, height of a period]`; `tell` puts a period in words. */
export function chart(title, periods, series, stamp, tell) {
  const total = (period) => series.reduce((sum, [, , height]) => sum + height(period), 0);
  const top = ceiling(Math.max(...periods.map(total)));
  const told = (period) => `${stamp(period)}: ${tell(period)}`;
  const bar = (period) => {
    const parts = series.map(([, colour, height]) => {
      const part = el(`i.${colour}`);
      part.style.height = `${(100 * height(period)) / top}%`;
      return part;
    });
    return el("div", { title: total(period) ? told(period) : "" }, parts);
  };
  const ariaLabel = `${title}. ${periods.filter(total).map(told).join(". ") || "None yet"}`;
  const marks = [periods[0], periods[periods.length >> 1], periods.at(-1)];
  return el(
    "section.card.stack",
    el("h2", title),
    el(
      "div.chart",
      { role: "img", ariaLabel },
      el("div.scale", [top, top / 2, 0].map((mark) => el("span", mark.toLocaleString()))),
      el("div.bars", periods.map(bar)),
      el("div.span", marks.map((period) => el("span", stamp(period)))),
    ),
    el("div.row.legend", series.map(([name, colour]) => el(`span.${colour}`, name))),
  );
}
