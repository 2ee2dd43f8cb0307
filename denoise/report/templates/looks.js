"use strict";
(() => {
  const [form, data, command, viewer] =
    ["looks", "look-table", "command", "viewer"].map((id) => document.getElementById(id));
  const table = JSON.parse(data.textContent);
  const groups = [...form.querySelectorAll("fieldset")];

  function choose(event) {
    const radios = groups.map((group) => [...group.querySelectorAll("input")]);
    const [luma, color] = radios.map((inputs) => inputs.findIndex((input) => input.checked));
    const look = table[luma][color];
    const words = [`Luma ${radios[0][luma].value}`, `colour ${radios[1][color].value}`];
    const caption = words.filter((_, index) => !groups[index].hidden).join(", ");
    command.textContent = look.command;
    viewer.dispatchEvent(new CustomEvent("look", { detail: { uris: look.uris, caption, isChosen: Boolean(event) } }));
  }

  form.addEventListener("change", choose);
  form.addEventListener("submit", (event) => event.preventDefault());
  command.addEventListener("focus", () => getSelection().selectAllChildren(command));
  choose();
})();
