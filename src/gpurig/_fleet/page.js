// The file is opened long after it was written, so its age is the reader's to work out.
const age = document.getElementById("age");
function update() {
  const passed = (Date.now() - Date.parse(age.dataset.time)) / 1000;
  const isAhead = passed < -Number(age.dataset.skew);
  const seconds = isAhead ? -passed : Math.max(0, passed);
  const [unit, size] = seconds >= 172800 ? ["day", 86400] : seconds >= 3600 ? ["hour", 3600] : ["minute", 60];
  const count = Math.floor(seconds / size);
  const text = count ? `${count} ${unit}${count === 1 ? "" : "s"} ${isAhead ? "in the future" : "ago"}` : "just now";
  for (const each of document.querySelectorAll(".age")) each.textContent = text;
  document.body.classList.toggle("stale", isAhead || seconds > Number(age.dataset.limit));
}
update();
setInterval(update, 60000);
