// Without this script the page still shows everything. It only filters, and folds long lists.
const FOLDED_LENGTH = 24;
const filter = document.querySelector("#examples select");
const groups = document.querySelectorAll("#examples section");

function show(section, isWanted, limit) {
  let count = 0;
  for (const item of section.querySelector(".list").children) {
    if (isWanted(item)) count += 1;
    item.hidden = !isWanted(item) || count > limit;
  }
  const button = section.querySelector("button");
  button.hidden = count <= limit;
  button.textContent = `Show all ${count.toLocaleString("en")}`;
  button.onclick = () => show(section, isWanted, Infinity);
  return count;
}

function applyFilter() {
  const label = filter.value;
  for (const group of groups) {
    const count = show(group, (item) => !label || item.dataset.class === label, FOLDED_LENGTH);
    const text = `${count.toLocaleString("en")} listed in class ${filter.selectedOptions[0].text}`;
    group.querySelector("output").textContent = label ? text : "";
  }
}

for (const link of document.querySelectorAll("[data-filter]")) {
  link.onclick = () => {
    filter.value = link.dataset.filter;
    applyFilter();
  };
}
filter.onchange = applyFilter;
filter.parentElement.hidden = false;
applyFilter();
show(document.querySelector("#classes"), () => true, FOLDED_LENGTH);
