// The page is whole without this. It adds the choice of runs, the filter, and the values under the pointer.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
for (const box of all("#runs input")) {
  box.onchange = () => all(`[data-run="${box.value}"]`).forEach((each) => each.toggleAttribute("hidden", !box.checked));
  box.onchange();
}
document.getElementById("filter")?.addEventListener("input", ({ target }) => {
  const wanted = target.value.toLowerCase();
  for (const each of all("figure")) each.hidden = !each.querySelector("strong").textContent.toLowerCase().includes(wanted);
});
for (const figure of all("figure")) {
  const [svg, pointer, at] = ["svg", ".pointer", ".at"].map((each) => figure.querySelector(each));
  const [first, last] = [Number(figure.dataset.first), Number(figure.dataset.last)];
  const outputs = all("output", figure).map((each) => [each, each.parentNode.dataset.run, each.value]);
  let readings;
  svg.onpointermove = ({ clientX }) => {
    readings ??= JSON.parse(figure.dataset.readings);
    const box = svg.getBoundingClientRect();
    const nearest = (points, step) => points.reduce((a, b) => (Math.abs(b[0] - step) <= Math.abs(a[0] - step) ? b : a));
    const every = Object.values(readings).flat();
    if (!every.length) return;
    const [step] = nearest(every, first + ((clientX - box.left) / box.width) * (last - first));
    const { width, height } = svg.viewBox.baseVal;
    pointer.setAttribute("d", `M${last > first ? ((step - first) / (last - first)) * width : width / 2} 0V${height}`);
    at.textContent = `at step ${step}`;
    for (const [output, run] of outputs) {
      const points = readings[run];
      const [own, value] = points.length && points[0][0] <= step && step <= points.at(-1)[0] ? nearest(points, step) : [step, "–"];
      output.value = own === step ? value : `${value} (step ${own})`;
    }
  };
  svg.onpointerleave = () => {
    pointer.removeAttribute("d");
    at.textContent = "";
    for (const [output, , value] of outputs) output.value = value;
  };
}
