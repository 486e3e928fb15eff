// The fixed parts of the HTML report.
#pragma once

#include <string_view>

namespace rdt {

constexpr std::string_view kPageStyle = R"(
body { max-width: 1000px; margin: 20px auto; padding: 0 16px; font: 15px/1.4 sans-serif;
       color: #222; background: #fff; overflow-wrap: anywhere }
h1 { font-size: 22px; margin: 0 }
h2 { font-size: 17px; margin: 18px 0 2px }
h3 { font-size: 14px; margin: 4px 0 0 }
p { margin: 6px 0 }
small, dl { font-size: 13px; font-weight: normal; color: #555 }
dl { display: grid; grid-template-columns: max-content auto; gap: 0 14px; margin: 8px 0 }
dd { margin: 0; color: #222 }
pre { font-size: 13px; overflow-x: auto }
svg text { font-size: 12px; fill: #555 }
.definitions { position: absolute; width: 0; height: 0 }
.verdict { border-left: 4px solid #c00000; background: #faf3f3; padding: 4px 12px; margin: 10px 0 }
.verdict.healthy { border-color: #777; background: #f4f4f4 }
.verdict p:first-child { font-weight: bold }
.legend span { display: inline-block; margin-right: 14px }
.legend i { display: inline-block; width: 11px; height: 11px; margin-right: 5px }
.legend [role=button] { cursor: pointer }
.grid { stroke: #e6e6e6 }
.line { fill: none; stroke-width: 2 }
.open { stroke-dasharray: 6 2 }
.layer { shape-rendering: crispEdges }
.verdict pre { margin: 4px 0; padding: 4px 8px; background: #fff; white-space: pre-wrap }
.answer { border-left: 4px solid #777; background: #f4f4f4; padding: 4px 12px; margin: 10px 0 }
.answer ul { margin: 2px 0 }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(320px, 1fr)); gap: 0 24px }
.limit { stroke: #c00000; stroke-dasharray: 4 3 }
.ways td { padding: 0 12px 0 0 }
.ways i { display: inline-block; width: 18px; height: 13px; margin-right: 2px; background: #eee }
path.hidden { display: none }
span.hidden { opacity: 0.4; text-decoration: line-through }
#tip { position: fixed; pointer-events: none; white-space: pre; font-size: 13px; padding: 4px 8px;
       background: #fff; border: 1px solid #999 }
)";

// Names reach it only as attributes, and leave it only as text.
constexpr std::string_view kPageScript = R"js(
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const local = ms => new Date(ms - 60000 * new Date(ms).getTimezoneOffset()).toISOString().replace('T', ' ');
const zone = ms => new Intl.DateTimeFormat('en', {timeZoneName: 'short'}).formatToParts(ms)
    .find(it => it.type == 'timeZoneName').value;
for (const it of all('[data-clock]')) {
  const [ms, from, to] = it.dataset.clock.split(' ').map(Number);
  it.textContent = local(ms).slice(from, to) + ('zone' in it.dataset ? ` ${zone(ms)}` : '');
}
for (const entry of all('.legend [data-monitor]')) {
  Object.assign(entry, {role: 'button', tabIndex: 0, title: 'Hide or show'});
  entry.onclick = () => {
    for (const it of all('[data-monitor]'))
      if (it.dataset.monitor == entry.dataset.monitor) it.classList.toggle('hidden');
  };
  entry.onkeydown = event => { if (event.key == 'Enter') entry.click(); };
}
const tip = Object.assign(document.createElement('div'), {id: 'tip', hidden: true});
document.body.append(tip);
const describe = (line, x, unit) => {
  const bin = line.dataset.figures.split(';').map(it => it.split(' '))
      .find(it => it[0] <= x && x <= it[1]);
  if (!bin) return [];
  const [, , value, low, high] = bin;
  const bounds = low === undefined ? '' : high == '-' ? ` (at least ${low})` : ` (${low} to ${high})`;
  return `${line.dataset.monitor ?? line.dataset.label}: ${value == '-' ? 'not measured' : `${value} ${unit}`}${bounds}`;
};
for (const chart of all('svg[data-unit]:not([data-unit=""])')) {
  const [left, right, start, end, clock] = chart.dataset.axis.split(' ').map(Number);
  chart.onpointerleave = () => { tip.hidden = true; };
  chart.onpointermove = event => {
    const x = new DOMPoint(event.clientX, event.clientY)
        .matrixTransform(chart.getScreenCTM().inverse()).x;
    const time = start + (end - start) * (x - left) / (right - left);
    const rows = all('.line:not(.hidden), .layer', chart).reverse()
        .flatMap(line => describe(line, x, chart.dataset.unit));
    const when = local(1000 * (clock + time)).slice(11, 19);
    tip.textContent = [`${when}, ${time.toFixed(1)} s into the run`, ...rows].join('\n');
    tip.hidden = rows.length == 0;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.max(0, Math.min(event.clientY + 14, innerHeight - tip.offsetHeight))}px`;
  };
}
)js";

}  // namespace rdt
