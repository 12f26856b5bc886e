// Lets a mouse, a finger or the arrow keys read the chart bar by bar. Without it, each bar has a tooltip.

for (const chart of document.querySelectorAll(".chart")) if (chart instanceof HTMLElement) offerReading(chart);

/** @param {HTMLElement} chart */
function offerReading(chart) {
  const picture = chart.querySelector("svg");
  if (!picture) return;
  const bars = [...picture.querySelectorAll("g")];
  const texts = bars.map((bar) => bar.querySelector("title")?.textContent ?? "");
  picture.querySelectorAll("title").forEach((title) => title.remove());
  const reading = Object.assign(document.createElement("p"), { className: "reading", ariaHidden: "true" });
  chart.prepend(reading);
  const last = bars.length - 1;
  Object.assign(chart, { tabIndex: 0, role: "slider", ariaLabel: picture.ariaLabel, ariaValueMin: "0", ariaValueMax: `${last}` });

  let chosen = last;
  /** @param {number} index */
  const choose = (index) => {
    bars[chosen]?.classList.remove("chosen");
    chosen = Math.min(Math.max(index, 0), last);
    bars[chosen]?.classList.add("chosen");
    reading.textContent = chart.ariaValueText = texts[chosen];
    chart.ariaValueNow = `${chosen}`;
  };
  /** @param {PointerEvent} event */
  const point = ({ clientX }) => {
    const { left, width } = picture.getBoundingClientRect();
    choose(Math.floor(((clientX - left) / width) * bars.length));
  };
  choose(last);
  chart.addEventListener("pointerdown", point);
  chart.addEventListener("pointermove", point);
  chart.addEventListener("keydown", (event) => {
    const index = { ArrowLeft: chosen - 1, ArrowDown: chosen - 1, ArrowRight: chosen + 1, ArrowUp: chosen + 1, Home: 0, End: last }[event.key];
    if (index === undefined || event.altKey) return;
    event.preventDefault();
    choose(index);
  });
}
